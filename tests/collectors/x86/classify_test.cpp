// What each instruction counts as.
#include <boost/test/unit_test.hpp>

#include "fake_memory.hpp"

namespace cachelens::test {
namespace {

constexpr RegisterSet general(unsigned index) { return RegisterSet{1} << index; }
constexpr RegisterSet vector(unsigned index) { return general(16 + index); }
constexpr RegisterSet flags = general(48);

}  // namespace

BOOST_FIXTURE_TEST_SUITE(kinds, Following)

BOOST_AUTO_TEST_CASE(width_and_arithmetic) {
  struct Row {
    const char* code;
    std::string_view width;
    bool fp_arithmetic;
  };
  const Row rows[] = {
      {"0f af c1", "scalar", false},                 // imul eax, ecx
      {"f2 0f 58 c1", "scalar", true},               // addsd xmm0, xmm1
      {"c4 e2 71 b9 c2", "scalar", true},            // vfmadd231ss xmm0, xmm1, xmm2
      {"62 f2 f5 08 4d c2", "scalar", true},         // vrcp14sd xmm0, xmm1, xmm2
      {"de c9", "scalar", true},                     // fmulp
      {"dd 07", "scalar", false},                    // fld qword ptr [rdi]
      {"f2 0f 10 07", "scalar", false},              // movsd xmm0, [rdi]
      {"66 48 0f 7e c0", "scalar", false},           // movq rax, xmm0
      {"f2 0f 2c c0", "scalar", false},              // cvttsd2si eax, xmm0
      {"f3 0f 2a c0", "scalar", false},              // cvtsi2ss xmm0, eax
      {"66 0f 2e c1", "scalar", false},              // ucomisd xmm0, xmm1
      {"c5 f8 77", "scalar", false},                 // vzeroupper
      {"c5 fb 93 c1", "scalar", false},              // kmovd eax, k1
      {"66 0f ef c0 66 0f 58 c1", "128", false},     // pxor xmm0, xmm0; addpd xmm0, xmm1
      {"66 0f ef c0 f2 0f 58 c1", "scalar", false},  // pxor xmm0, xmm0; addsd xmm0, xmm1
      {"0f 28 c1", "scalar", false},                 // movaps xmm0, xmm1
      {"66 0f 54 07 f2 0f 51 c0", "scalar", false},  // andpd xmm0, [rdi]; sqrtsd xmm0, xmm0
      {"0f 10 07", "128", false},                    // movups xmm0, [rdi]
      {"66 0f 38 39 c1", "128", false},              // pminsd xmm0, xmm1
      {"66 0f 3a 40 c1 ff", "128", true},            // dpps xmm0, xmm1, 255
      {"c5 f5 f5 c2", "256", false},                 // vpmaddwd ymm0, ymm1, ymm2
      {"c4 e2 7d 19 07", "256", false},              // vbroadcastsd ymm0, [rdi]
      {"c4 e3 7d 19 c8 01", "256", false},           // vextractf128 xmm0, ymm1, 1
      {"c5 fd 5a 07", "256", false},                 // vcvtpd2ps xmm0, ymmword ptr [rdi]
      {"c5 f4 5f c2", "256", true},                  // vmaxps ymm0, ymm1, ymm2
      {"62 f1 75 48 74 ca", "512", false},           // vpcmpeqb k1, zmm1, zmm2
      {"62 f2 f5 48 ae c2", "512", true},            // vfnmsub213pd zmm0, zmm1, zmm2
      {"62 f5 74 48 58 c2", "512", true},            // vaddph zmm0, zmm1, zmm2
  };
  for (const Row& row : rows) {
    const Instruction first = follow(row.code).instructions.at(0);
    BOOST_TEST_CONTEXT(row.code) {
      BOOST_TEST(name_of(first.width) == row.width);
      BOOST_TEST(first.fp_arithmetic == row.fp_arithmetic);
    }
  }
}

BOOST_AUTO_TEST_CASE(dependencies) {
  const auto expect = [&](const char* code, RegisterSet reads, RegisterSet writes,
                          RegisterSet address_reads = 0) {
    const Instruction first = follow(code).instructions.at(0);
    BOOST_TEST_CONTEXT(code) {
      BOOST_TEST(first.reads == reads);
      BOOST_TEST(first.writes == writes);
      BOOST_TEST(first.address_reads == address_reads);
    }
  };
  expect("48 03 04 ce", general(0), general(0) | flags, general(6) | general(1));  // add rax, [rsi + rcx * 8]
  expect("48 8d 04 0e", general(6) | general(1), general(0));                      // lea rax, [rsi + rcx]
  expect("31 c0", 0, general(0) | flags);                                          // xor eax, eax
  expect("0f 44 c1", general(0) | general(1) | flags, general(0));                 // cmovz eax, ecx
  expect("0f 1f 04 00", 0, 0);                                             // nop dword ptr [rax + rax]
  expect("c5 e9 ef ca", 0, vector(1));                                     // vpxor xmm1, xmm2, xmm2
  expect("f2 0f 10 0e", 0, vector(1), general(6));                         // movsd xmm1, [rsi]
  expect("62 e1 ed 48 58 cb", vector(2) | vector(3), vector(17));          // vaddpd zmm17, zmm2, zmm3
  expect("c4 e2 ed b8 0f", vector(1) | vector(2), vector(1), general(7));  // vfmadd231pd ymm1, ymm2, [rdi]
  // vgatherdps zmm1{k1}, [rsi + zmm2]
  expect("62 f2 7d 49 92 0c 16", vector(1), vector(1), general(6) | vector(2));
}

BOOST_AUTO_TEST_CASE(latencies_rise_with_the_work) {
  const auto latency = [&](const char* code) { return int{follow(code).instructions.at(0).latency}; };
  const int add = latency("01 c8");             // add eax, ecx
  const int multiply = latency("f2 0f 59 c1");  // mulsd xmm0, xmm1
  const int divide = latency("f2 0f 5e c1");    // divsd xmm0, xmm1
  BOOST_TEST((add == 1 && add < multiply && multiply < divide));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace cachelens::test
