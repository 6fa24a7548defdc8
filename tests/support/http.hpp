#pragma once

#include <cstdint>
#include <string>

namespace cachelens::test {

/// A port on 127.0.0.1 that was free a moment ago.
[[nodiscard]] std::uint16_t free_port();

struct HttpReply {
  int status = 0;  ///< 0 if nothing answered
  std::string head;
  std::string body;
};

/// A plain HTTP/1.0 GET from 127.0.0.1. Each line of `headers` ends in "\r\n".
[[nodiscard]] HttpReply http_get(std::uint16_t port, const std::string& path,
                                 const std::string& headers = {});

}  // namespace cachelens::test
