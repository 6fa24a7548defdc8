#include "support/http.hpp"

#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <system_error>

namespace cachelens::test {
namespace {

struct LoopbackSocket {
  explicit LoopbackSocket(std::uint16_t port)
      : address{.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}} {}
  LoopbackSocket(const LoopbackSocket&) = delete;
  ~LoopbackSocket() { ::close(fd); }

  sockaddr* generic_address() { return reinterpret_cast<sockaddr*>(&address); }

  int fd = ::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
  sockaddr_in address;
  socklen_t size = sizeof address;
};

}  // namespace

std::uint16_t free_port() {
  LoopbackSocket socket{0};
  if (::bind(socket.fd, socket.generic_address(), socket.size) != 0 ||
      ::getsockname(socket.fd, socket.generic_address(), &socket.size) != 0) {
    throw std::system_error{errno, std::generic_category(), "cannot find a free port"};
  }
  return ntohs(socket.address.sin_port);
}

HttpReply http_get(std::uint16_t port, const std::string& path, const std::string& headers) {
  LoopbackSocket socket{port};
  const timeval limit{.tv_sec = 30};
  ::setsockopt(socket.fd, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit);
  const std::string request = "GET " + path + " HTTP/1.0\r\nHost: 127.0.0.1\r\n" + headers + "\r\n";
  if (::connect(socket.fd, socket.generic_address(), socket.size) != 0 ||
      ::send(socket.fd, request.data(), request.size(), MSG_NOSIGNAL) < 0) {
    return {};
  }
  std::string text;
  std::array<char, 1 << 16> buffer{};
  for (ssize_t bytes = 0; (bytes = ::read(socket.fd, buffer.data(), buffer.size())) > 0;) {
    text.append(buffer.data(), bytes);
  }
  const std::size_t gap = text.find("\r\n\r\n");
  if (!text.starts_with("HTTP/") || gap == std::string::npos) return {};
  return {std::stoi(text.substr(text.find(' '), 4)), text.substr(0, gap + 2), text.substr(gap + 4)};
}

}  // namespace cachelens::test
