#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "cachelens/result.hpp"
#include "cachelens/snapshot.hpp"

namespace cachelens {

/// Password hashes by user name.
using Users = std::map<std::string, std::string>;

/// One `user:hash` a line, with at least one user. Messages never quote a line, which may be a password.
[[nodiscard]] Result<Users> parse_users(std::string_view text);
/// No users for an empty path.
[[nodiscard]] Result<Users> load_users(const std::string& path);

struct Login {
  std::string user;
  std::string password;
};

/// From the value of an `Authorization: Basic` header.
[[nodiscard]] std::optional<Login> parse_login(std::string_view authorization);

/// Slow by design: keep it off the thread that serves.
[[nodiscard]] bool password_matches(const std::string& password, const std::string& hash);

/// Decides, wherever it can, without computing a slow hash. Once a user's right password has been seen,
/// every other one is known to be wrong. Until then, wrong guesses have a small budget of CPU time.
class PasswordGate {
 public:
  enum class Answer : std::uint8_t { accept, refuse, try_later, compute_hash };

  PasswordGate();

  /// Keeps what is known about the hashes that stay.
  void set_users(Users users);
  [[nodiscard]] bool is_open() const { return users_.empty(); }
  [[nodiscard]] const std::string& hash_of(const std::string& user) const { return users_.at(user); }

  /// `peer` is the client's address. `now` runs from any fixed origin.
  [[nodiscard]] Answer check(const Login& login, const std::string& peer, Seconds now);
  /// Notes what `password_matches` found for `hash`, and the CPU time that it took.
  void record(const Login& login, const std::string& hash, const std::string& peer, bool matched,
              Seconds cost);

 private:
  using Digest = std::array<unsigned char, 32>;

  /// Keyed with a secret of this process, so that no password is kept and comparing leaks nothing.
  [[nodiscard]] Digest digest(const Login& login, const std::string& hash) const;

  std::string secret_;
  Users users_;
  std::map<std::string, Digest> right_by_hash_;
  std::deque<Digest> recently_wrong_;
  std::set<std::string> guessing_peers_;
  Seconds spent_{};  ///< on wrong guesses; it drains as time passes
  Seconds drained_at_{};
};

}  // namespace cachelens
