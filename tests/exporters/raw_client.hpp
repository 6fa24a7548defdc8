#pragma once

#include <netinet/in.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdint>
#include <string>
#include <string_view>
#include <system_error>

#include "server/server.hpp"

namespace cachelens::test {

inline std::uint16_t port_of(const Server& server) {
  const std::string url = server.url();
  return static_cast<std::uint16_t>(std::stoi(url.substr(url.rfind(':') + 1)));
}

/// A connection to 127.0.0.1 that says only what it is told to.
class RawClient {
 public:
  explicit RawClient(std::uint16_t port) {
    const sockaddr_in address{
        .sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
    const timeval limit{.tv_sec = 60};
    ::setsockopt(socket_, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit);
    if (::connect(socket_, reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0)
      throw std::system_error{errno, std::generic_category(), "connect"};
  }
  RawClient(const RawClient&) = delete;
  ~RawClient() { ::close(socket_); }

  /// False once the server has reset the connection.
  bool send(std::string_view bytes) const {
    return ::send(socket_, bytes.data(), bytes.size(), MSG_NOSIGNAL) == std::ssize(bytes);
  }

  /// Reads until what has come ends in `ending`; without one, until the server closes.
  [[nodiscard]] std::string receive(std::string_view ending = {}) const {
    std::string text;
    std::array<char, 1 << 16> buffer{};
    while (ending.empty() || !text.ends_with(ending)) {
      const ssize_t bytes = ::read(socket_, buffer.data(), buffer.size());
      if (bytes <= 0) break;
      text.append(buffer.data(), bytes);
    }
    return text;
  }

  [[nodiscard]] bool was_closed() const {
    pollfd watch{.fd = socket_, .events = POLLRDHUP};
    return ::poll(&watch, 1, 0) == 1;
  }

 private:
  int socket_ = ::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
};

}  // namespace cachelens::test
