#include "support/child.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <stdexcept>
#include <system_error>
#include <utility>

#include "support/wait.hpp"

namespace cachelens::test {
namespace {

template <typename Value>
Value checked(Value result, const char* call) {
  if (result < 0) throw std::system_error{errno, std::generic_category(), call};
  return result;
}

int capture_file() {
  const int fd = checked(::memfd_create("capture", MFD_CLOEXEC), "memfd_create");
  checked(::fcntl(fd, F_SETFL, O_APPEND), "fcntl");
  return fd;
}

std::string contents(int fd) {
  std::string text;
  std::array<char, 1 << 16> buffer{};
  while (const ssize_t bytes = checked(::pread(fd, buffer.data(), buffer.size(), text.size()), "pread")) {
    text.append(buffer.data(), bytes);
  }
  return text;
}

}  // namespace

Child::Child(const Command& command, const std::string& input) : Child{} {
  std::vector<char*> words;
  for (const auto& word : command) words.push_back(const_cast<char*>(word.c_str()));
  words.push_back(nullptr);
  std::array<int, 2> failure{};
  checked(::pipe2(failure.data(), O_CLOEXEC), "pipe2");
  start(
      [&] {
        ::execvp(words[0], words.data());
        const int code = errno;
        checked(::write(failure[1], &code, sizeof code), "write");
      },
      input);
  ::close(failure[1]);
  int code = 0;
  const bool failed = ::read(failure[0], &code, sizeof code) > 0;
  ::close(failure[0]);
  if (failed) throw std::system_error{code, std::generic_category(), "cannot run " + command[0]};
}

Child Child::forked(const std::function<void()>& body) {
  Child child;
  child.start(body, {});
  return child;
}

void Child::start(const std::function<void()>& body, const std::string& input) {
  const int in = capture_file();
  checked(::write(in, input.data(), input.size()), "write");
  ::lseek(in, 0, SEEK_SET);
  out_ = capture_file();
  err_ = capture_file();
  pid_ = checked(::fork(), "fork");
  if (pid_ == 0) {
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    for (int number = 1; number < NSIG; ++number) std::signal(number, SIG_DFL);
    ::dup2(in, STDIN_FILENO);
    ::dup2(out_, STDOUT_FILENO);
    ::dup2(err_, STDERR_FILENO);
    try {
      body();
    } catch (...) {
      ::_exit(1);
    }
    ::_exit(0);
  }
  ::close(in);
}

Child::Child(Child&& other) noexcept { *this = std::move(other); }

Child& Child::operator=(Child&& other) noexcept {
  std::swap(pid_, other.pid_);
  std::swap(out_, other.out_);
  std::swap(err_, other.err_);
  std::swap(status_, other.status_);
  return *this;
}

Child::~Child() {
  signal(SIGKILL);
  if (pid_ > 0 && !status_) ::waitpid(pid_, nullptr, 0);
  if (out_ >= 0) ::close(out_);
  if (err_ >= 0) ::close(err_);
}

void Child::signal(int number) const {
  if (pid_ > 0 && !status_) ::kill(pid_, number);
}

bool Child::running() {
  if (int status = 0; !status_ && ::waitpid(pid_, &status, WNOHANG) == pid_ && !WIFSTOPPED(status)) {
    status_ = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
  }
  return !status_;
}

int Child::wait(std::chrono::seconds limit) {
  if (wait_until([&] { return !running(); }, limit)) return status_.value_or(0);
  signal(SIGKILL);
  throw std::runtime_error{"a child did not end in time; it wrote: " + err()};
}

int Child::stop(int number) {
  signal(number);
  return wait();
}

std::string Child::out() const { return contents(out_); }

std::string Child::err() const { return contents(err_); }

Finished run(const Command& command, const std::string& input) {
  Child child{command, input};
  const int status = child.wait();
  return {status, child.out(), child.err()};
}

Finished run_cachelens(Command arguments, const std::string& input) {
  arguments.insert(arguments.begin(), cachelens_program);
  return run(arguments, input);
}

}  // namespace cachelens::test
