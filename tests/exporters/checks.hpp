#pragma once

#include <boost/test/unit_test.hpp>
#include <sstream>
#include <string>
#include <vector>

#include "cachelens/result.hpp"
#include "exporters/samples.hpp"

namespace cachelens::test {

inline boost::test_tools::predicate_result has(const std::string& text, const std::string& part) {
  boost::test_tools::predicate_result result{text.find(part) != std::string::npos};
  result.message() << "`" << part << "` is not in:\n" << text.substr(0, 4000);
  return result;
}

inline boost::test_tools::predicate_result lacks(const std::string& text, const std::string& part) {
  boost::test_tools::predicate_result result{text.find(part) == std::string::npos};
  result.message() << "`" << part << "` is in:\n" << text.substr(0, 4000);
  return result;
}

template <typename T>
std::string error_of(const Result<T>& result) {
  return result ? "no error" : result.error().message;
}

inline std::vector<std::string> lines_of(const std::string& text) {
  std::vector<std::string> lines;
  std::istringstream stream{text};
  for (std::string line; std::getline(stream, line);) lines.push_back(line);
  return lines;
}

/// The first line that holds `part`, with each run of spaces made one; empty if there is none.
inline std::string line_with(const std::string& text, const std::string& part) {
  for (const std::string& line : lines_of(text)) {
    if (line.find(part) == std::string::npos) continue;
    std::istringstream words{line};
    std::string squeezed;
    for (std::string word; words >> word;) squeezed += (squeezed.empty() ? "" : " ") + word;
    return squeezed;
  }
  return {};
}

}  // namespace cachelens::test
