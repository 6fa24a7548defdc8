#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "cachelens/result.hpp"
#include "cachelens/snapshot.hpp"

namespace cachelens {

/// An empty path means that the feature is off.
struct ServerSettings {
  std::string listen = "127.0.0.1:9742";  ///< port 0 takes any free one
  std::string certificate_file;           ///< PEM chain; with `key_file`, turns TLS on
  std::string key_file;
  std::string client_ca_file;   ///< PEM; clients must show a certificate that one of these signed
  std::string password_file;    ///< `user:hash` lines, as `htpasswd -B` writes them
  Seconds stale_after{30};      ///< /healthz fails once the last snapshot is older
  Seconds request_timeout{10};  ///< for a request to arrive, and again for its reply to leave
  std::size_t max_series = 10'000;

  bool operator==(const ServerSettings&) const = default;
};

struct ListenAddress {
  std::string ip;  ///< numeric, without brackets; empty for every interface
  std::uint16_t port = 0;

  bool operator==(const ListenAddress&) const = default;
};

/// `127.0.0.1:9742`, `[::1]:9742`, `localhost:9742`, or `:9742` for every interface.
[[nodiscard]] Result<ListenAddress> parse_listen_address(std::string_view text);

/// Loads all that `settings` name, without listening.
[[nodiscard]] Result<> check_server_settings(const ServerSettings& settings);

}  // namespace cachelens
