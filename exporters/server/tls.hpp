#pragma once

#include <memory>

#include "cachelens/result.hpp"
#include "server/settings.hpp"

struct ssl_ctx_st;

namespace cachelens {

struct FreeTlsContext {
  void operator()(ssl_ctx_st* context) const;
};
using TlsContext = std::unique_ptr<ssl_ctx_st, FreeTlsContext>;

/// Null only if `settings` name no TLS file at all.
[[nodiscard]] Result<TlsContext> load_tls(const ServerSettings& settings);

}  // namespace cachelens
