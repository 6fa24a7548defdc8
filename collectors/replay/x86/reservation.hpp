#pragma once

#include <cstddef>
#include <cstdlib>
#include <memory>
#include <new>

namespace cachelens::x86 {

/// A zeroed array of plain data that takes up memory only as far as it is used.
template <typename T>
class Reservation {
 public:
  explicit Reservation(std::size_t count) : storage_{std::calloc(count + 1, sizeof(T))} {
    if (!storage_) throw std::bad_alloc{};
    void* first = storage_.get();
    std::size_t bytes = (count + 1) * sizeof(T);
    items_ = static_cast<T*>(std::align(alignof(T), count * sizeof(T), first, bytes));
  }

  [[nodiscard]] T& operator[](std::size_t index) const { return items_[index]; }

 private:
  struct Free {
    void operator()(void* storage) const { std::free(storage); }
  };
  std::unique_ptr<void, Free> storage_;
  T* items_ = nullptr;
};

}  // namespace cachelens::x86
