// Encodings are from Intel's perfmon lists (github.com/intel/perfmon), AMD's lists in Linux
// (tools/perf/pmu-events/arch/x86) and Arm's (github.com/ARM-software/data). Which role each event plays
// is model-labelled. A name with `*` joins the unit masks of several listed events.
#include <algorithm>

#include "counters/cpu_table.hpp"

namespace cachelens {
namespace {

using enum Placement;

constexpr std::string_view hsx = "haswell-x";
constexpr std::string_view bdx = "broadwell-x";
constexpr std::string_view skx = "skylake-x";
constexpr std::string_view clx = "cascadelake-x";
constexpr std::string_view icx = "icelake-x";
constexpr std::string_view spr = "sapphirerapids";
constexpr std::string_view emr = "emeraldrapids";
constexpr std::string_view gnr = "graniterapids";
constexpr std::string_view srf = "sierraforest";
constexpr std::string_view adl_p = "alderlake-p";
constexpr std::string_view adl_e = "alderlake-e";
constexpr std::string_view zen2 = "zen2";
constexpr std::string_view zen3 = "zen3";
constexpr std::string_view zen4 = "zen4";
constexpr std::string_view zen5 = "zen5";
constexpr std::string_view n1 = "neoverse-n1";
constexpr std::string_view v1 = "neoverse-v1";
constexpr std::string_view n2 = "neoverse-n2";
constexpr std::string_view v2 = "neoverse-v2";

struct SharedRows {
  std::vector<std::string_view> designs;
  std::vector<EventRow> rows;
};

// Zen 5's four FLOP events by precision have 0x0f00 added, as in LIKWID: AMD's masks select no operation.
const std::vector<SharedRows>& table() {
  // clang-format off
  static const std::vector<SharedRows> shared{
      {{hsx, bdx, skx, clx, icx, spr, emr, gnr, srf, adl_p, adl_e}, {
        {"llc_accesses", "LONGEST_LAT_CACHE.REFERENCE", 0x4f2e},
        {"llc_misses", "LONGEST_LAT_CACHE.MISS", 0x412e},
      }},
      {{hsx, bdx, skx, clx, icx, spr, emr, gnr, adl_p}, {
        {"frontend_slots", "IDQ_UOPS_NOT_DELIVERED.CORE", 0x19c},
      }},
      {{hsx, bdx, skx, clx, srf, adl_e}, {
        {"dtlb_misses", "DTLB_LOAD_MISSES.WALK_COMPLETED", 0xe08},
      }},
      {{hsx, bdx, skx, clx}, {
        {"l1d_fills", "L1D.REPLACEMENT", 0x151},
        {"l2_accesses", "L2_RQSTS.REFERENCES", 0xff24},
        {"l2_misses", "L2_RQSTS.MISS", 0x3f24},
        {"address_alias_4k", "LD_BLOCKS_PARTIAL.ADDRESS_ALIAS", 0x107},
        {"retiring_slots", "UOPS_RETIRED.RETIRE_SLOTS", 0x2c2},
        {"issued_uops", "UOPS_ISSUED.ANY", 0x10e},
        {"reference_clocks", "CPU_CLK_UNHALTED.REF_XCLK", 0x13c},
        {"lone_thread_clocks", "CPU_CLK_UNHALTED.ONE_THREAD_ACTIVE", 0x23c},
      }},
      {{hsx, bdx}, {
        {"loads", "MEM_UOPS_RETIRED.ALL_LOADS", 0x81d0, first_four},
        {"stores", "MEM_UOPS_RETIRED.ALL_STORES", 0x82d0, first_four},
        {"l1d_misses", "MEM_LOAD_UOPS_RETIRED.L1_MISS", 0x8d1, first_four},
        {"l1d_fill_buffer_hits", "MEM_LOAD_UOPS_RETIRED.HIT_LFB", 0x40d1, first_four},
        {"l2_fills", "L2_LINES_IN.ALL", 0x7f1},
        {"l2_load_hits", "MEM_LOAD_UOPS_RETIRED.L2_HIT", 0x2d1, first_four},
        {"l2_load_misses", "MEM_LOAD_UOPS_RETIRED.L2_MISS", 0x10d1, first_four},
        {"llc_load_misses", "MEM_LOAD_UOPS_RETIRED.L3_MISS", 0x20d1, first_four},
        {"split_loads", "MEM_UOPS_RETIRED.SPLIT_LOADS", 0x41d0, first_four},
        {"recovery_cycles", "INT_MISC.RECOVERY_CYCLES", 0x100030d},
      }},
      {{hsx}, {
        {"memory_stall_cycles", "CYCLE_ACTIVITY.STALLS_LDM_PENDING", 0x60006a3, first_four},
        {"l1d_miss_stall_cycles", "CYCLE_ACTIVITY.STALLS_L1D_PENDING", 0xc000ca3, third},
        {"avx_instructions", "AVX_INSTS.ALL", 0x7c6},
      }},
      {{bdx}, {
        {"memory_stall_cycles", "CYCLE_ACTIVITY.STALLS_MEM_ANY", 0x60006a3},
        {"l1d_miss_stall_cycles", "CYCLE_ACTIVITY.STALLS_L1D_MISS", 0xc000ca3, third},
        {"fp_scalar_single", "FP_ARITH_INST_RETIRED.SCALAR_SINGLE", 0x2c7, first_four},
        {"fp_scalar_double", "FP_ARITH_INST_RETIRED.SCALAR_DOUBLE", 0x1c7, first_four},
        {"fp_128_single", "FP_ARITH_INST_RETIRED.128B_PACKED_SINGLE", 0x8c7, first_four},
        {"fp_128_double", "FP_ARITH_INST_RETIRED.128B_PACKED_DOUBLE", 0x4c7, first_four},
        {"fp_256_single", "FP_ARITH_INST_RETIRED.256B_PACKED_SINGLE", 0x20c7, first_four},
        {"fp_256_double", "FP_ARITH_INST_RETIRED.256B_PACKED_DOUBLE", 0x10c7, first_four},
        {"fp_scalar", "FP_ARITH_INST_RETIRED.SCALAR", 0x3c7, first_four},
        {"fp_128", "FP_ARITH_INST_RETIRED.128B_PACKED_*", 0xcc7, first_four},
        {"fp_256", "FP_ARITH_INST_RETIRED.256B_PACKED_*", 0x30c7, first_four},
      }},
      {{skx, clx, icx, spr, emr, gnr, adl_p}, {
        {"loads", "MEM_INST_RETIRED.ALL_LOADS", 0x81d0, first_four},
        {"stores", "MEM_INST_RETIRED.ALL_STORES", 0x82d0, first_four},
        {"l1d_accesses", "MEM_INST_RETIRED.ANY", 0x83d0, first_four},
        {"l1d_misses", "MEM_LOAD_RETIRED.L1_MISS", 0x8d1, first_four},
        {"l1d_fill_buffer_hits", "MEM_LOAD_RETIRED.FB_HIT", 0x40d1, first_four},
        {"l2_load_hits", "MEM_LOAD_RETIRED.L2_HIT", 0x2d1, first_four},
        {"l2_load_misses", "MEM_LOAD_RETIRED.L2_MISS", 0x10d1, first_four},
        {"llc_load_misses", "MEM_LOAD_RETIRED.L3_MISS", 0x20d1, first_four},
        {"split_loads", "MEM_INST_RETIRED.SPLIT_LOADS", 0x41d0, first_four},
        {"fp_scalar_single", "FP_ARITH_INST_RETIRED.SCALAR_SINGLE", 0x2c7},
        {"fp_scalar_double", "FP_ARITH_INST_RETIRED.SCALAR_DOUBLE", 0x1c7},
        {"fp_128_single", "FP_ARITH_INST_RETIRED.128B_PACKED_SINGLE", 0x8c7},
        {"fp_128_double", "FP_ARITH_INST_RETIRED.128B_PACKED_DOUBLE", 0x4c7},
        {"fp_256_single", "FP_ARITH_INST_RETIRED.256B_PACKED_SINGLE", 0x20c7},
        {"fp_256_double", "FP_ARITH_INST_RETIRED.256B_PACKED_DOUBLE", 0x10c7},
        {"fp_scalar", "FP_ARITH_INST_RETIRED.SCALAR", 0x3c7},
        {"fp_128", "FP_ARITH_INST_RETIRED.128B_PACKED_*", 0xcc7},
        {"fp_256", "FP_ARITH_INST_RETIRED.256B_PACKED_*", 0x30c7},
      }},
      {{skx, clx, icx, spr, emr, gnr}, {
        {"fp_512_single", "FP_ARITH_INST_RETIRED.512B_PACKED_SINGLE", 0x80c7},
        {"fp_512_double", "FP_ARITH_INST_RETIRED.512B_PACKED_DOUBLE", 0x40c7},
        {"fp_512", "FP_ARITH_INST_RETIRED.512B_PACKED_*", 0xc0c7},
      }},
      {{skx, clx}, {
        {"l2_fills", "L2_LINES_IN.ALL", 0x1ff1},
        {"memory_stall_cycles", "CYCLE_ACTIVITY.STALLS_MEM_ANY", 0x140014a3, first_four},
        {"l1d_miss_stall_cycles", "CYCLE_ACTIVITY.STALLS_L1D_MISS", 0xc000ca3},
        {"recovery_cycles", "INT_MISC.RECOVERY_CYCLES", 0x10d},
      }},
      {{icx, spr, emr, gnr, adl_p}, {
        {"l1d_fills", "L1D.REPLACEMENT", 0x151, first_four},
        {"slots", "TOPDOWN.SLOTS_P", 0x1a4},
        {"retiring_slots", "UOPS_RETIRED.SLOTS", 0x2c2},
        {"backend_slots", "TOPDOWN.BACKEND_BOUND_SLOTS", 0x2a4},
      }},
      {{icx}, {
        {"l2_fills", "L2_LINES_IN.ALL", 0x1ff1, first_four},
        {"dtlb_misses", "DTLB_LOAD_MISSES.WALK_COMPLETED", 0xe08, first_four},
        {"address_alias_4k", "LD_BLOCKS_PARTIAL.ADDRESS_ALIAS", 0x107, first_four},
        {"memory_stall_cycles", "CYCLE_ACTIVITY.STALLS_MEM_ANY", 0x140014a3},
        {"l1d_miss_stall_cycles", "CYCLE_ACTIVITY.STALLS_L1D_MISS", 0xc000ca3, first_four},
        {"dropped_uops", "INT_MISC.UOP_DROPPING", 0x100d},
        {"pipeline_clears", "INT_MISC.CLEARS_COUNT", 0x104010d},
      }},
      {{spr, emr, gnr, adl_p}, {
        {"l2_accesses", "L2_RQSTS.REFERENCES", 0xff24, first_four},
        {"l2_misses", "L2_RQSTS.MISS", 0x3f24, first_four},
        {"l2_fills", "L2_LINES_IN.ALL", 0x1f25, first_four},
        {"dtlb_misses", "DTLB_LOAD_MISSES.WALK_COMPLETED", 0xe12, first_four},
        {"address_alias_4k", "LD_BLOCKS.ADDRESS_ALIAS", 0x403, first_four},
        {"memory_stall_cycles", "EXE_ACTIVITY.BOUND_ON_LOADS", 0x50021a6},
        {"l1d_miss_stall_cycles", "MEMORY_ACTIVITY.STALLS_L1D_MISS", 0x3000347, first_four},
        {"int_vec_128", "INT_VEC_RETIRED.128BIT", 0x13e7},
        {"int_vec_256", "INT_VEC_RETIRED.256BIT", 0xace7},
        {"dropped_uops", "INT_MISC.UOP_DROPPING", 0x10ad},
      }},
      {{spr, emr, gnr}, {
        {"fp16_scalar", "FP_ARITH_INST_RETIRED2.SCALAR", 0x3cf},
        {"fp16_vector", "FP_ARITH_INST_RETIRED2.VECTOR", 0x1ccf},
        {"amx_busy_cycles", "EXE.AMX_BUSY", 0x2b7},
      }},
      {{srf, adl_e}, {
        {"loads", "MEM_UOPS_RETIRED.ALL_LOADS", 0x81d0},
        {"stores", "MEM_UOPS_RETIRED.ALL_STORES", 0x82d0},
        {"l1d_accesses", "MEM_UOPS_RETIRED.ALL", 0x83d0},
        {"l2_misses", "L2_REQUEST.MISS", 0x124},
        {"l2_load_hits", "MEM_LOAD_UOPS_RETIRED.L2_HIT", 0x2d1},
        {"split_loads", "MEM_UOPS_RETIRED.SPLIT_LOADS", 0x41d0},
        {"address_alias_4k", "LD_BLOCKS.ADDRESS_ALIAS", 0x403},
        {"frontend_slots", "TOPDOWN_FE_BOUND.ALL", 0x71},
        {"bad_speculation_slots", "TOPDOWN_BAD_SPECULATION.ALL", 0x73},
        {"backend_slots", "TOPDOWN_BE_BOUND.ALL", 0x74},
      }},
      {{srf}, {
        {"l1d_misses", "MEM_LOAD_UOPS_RETIRED.L1_MISS", 0x40d1},
        {"l1d_fill_buffer_hits", "MEM_LOAD_UOPS_RETIRED.WCB_HIT", 0x20d1},
        {"l2_load_misses", "MEM_LOAD_UOPS_RETIRED.L2_MISS", 0x80d1},
        {"memory_stall_cycles", "MEM_BOUND_STALLS_LOAD.ALL", 0x7f34},
        {"fp_scalar_single", "FP_INST_RETIRED.32B_SP", 0x1c7},
        {"fp_scalar_double", "FP_INST_RETIRED.64B_DP", 0x2c7},
        {"fp_128_single", "FP_INST_RETIRED.128B_SP", 0x4c7},
        {"fp_128_double", "FP_INST_RETIRED.128B_DP", 0x8c7},
        {"fp_256_double", "FP_INST_RETIRED.256B_DP", 0x20c7},
        {"flops", "FP_FLOPS_RETIRED.ALL", 0x3c8},
        {"flops_single", "FP_FLOPS_RETIRED.FP32", 0x2c8},
        {"flops_double", "FP_FLOPS_RETIRED.FP64", 0x1c8},
        {"retiring_slots", "TOPDOWN_RETIRING.ALL", 0x72},
      }},
      {{adl_e}, {
        {"l1d_misses", "MEM_LOAD_UOPS_RETIRED.L1_MISS", 0x8d1},
        {"l2_accesses", "L2_REQUEST.ALL", 0x24},
        {"l2_load_misses", "MEM_LOAD_UOPS_RETIRED.L2_MISS", 0x10d1},
        {"memory_stall_cycles", "MEM_BOUND_STALLS.LOAD", 0x734},
        {"retiring_slots", "TOPDOWN_RETIRING.ALL", 0xc2},
      }},
      {{zen2, zen3, zen4, zen5}, {
        {"loads", "ls_dispatch.ld_dispatch", 0x129},
        {"stores", "ls_dispatch.store_dispatch", 0x229},
        {"load_op_stores", "ls_dispatch.ld_st_dispatch", 0x429},
        {"l2_misses", "l2_cache_req_stat.ls_rd_blk_c", 0x864},
        {"flops_add_sub", "fp_ret_sse_avx_ops.add_sub_flops", 0x103, pair},
        {"flops_mul", "fp_ret_sse_avx_ops.mult_flops", 0x203, pair},
        {"flops_div", "fp_ret_sse_avx_ops.div_flops", 0x403, pair},
        {"flops_mac", "fp_ret_sse_avx_ops.mac_flops", 0x803, pair},
        {"l2_data_requests", "l2_cache_req_stat.dc_access_in_l2", 0xf864},
      }},
      {{zen2, zen3}, {
        {"llc_misses_uncore", "l3_misses", 0x104, uncore},
        {"dtlb_misses", "l2_dtlb_misses", 0xf045},
        {"flops", "fp_ret_sse_avx_ops.all", 0xff03, pair},
        {"sse_avx_instructions", "ex_ret_mmx_fp_instr.sse_instr", 0x4cb},
      }},
      {{zen2}, {
        {"l1d_accesses", "all_dc_accesses", 0x729},
        {"l1d_misses", "ls_mab_alloc.loads+ls_mab_alloc.stores", 0x341},
        {"l1d_demand_fills", "ls_refills_from_sys.*", 0x5b43},
        {"l2_accesses", "l2_cache_accesses_from_dc_misses", 0xc860},
        {"llc_accesses_uncore", "l3_accesses", 0xff04, uncore},
        {"split_loads", "ls_misal_accesses", 0x47},
        {"dram_fills", "ls_refills_from_sys.*_dram", 0x4843},
      }},
      {{zen3, zen4, zen5}, {
        {"split_loads", "ls_misal_loads.ma64", 0x147},
      }},
      {{zen3, zen4}, {
        {"l1d_accesses", "all_data_cache_accesses", 0x729},
        {"l1d_misses", "ls_mab_alloc.load_store_allocations", 0x3f41},
      }},
      {{zen3}, {
        {"l1d_fills", "l1_data_cache_fills_all", 0xff44},
        {"l1d_demand_fills", "ls_dmnd_fills_from_sys.*", 0x5f43},
        {"l2_accesses", "l2_cache_accesses_from_dc_misses", 0xe860},
        {"llc_accesses_uncore", "l3_cache_accesses", 0xff04, uncore},
        {"dram_fills", "ls_dmnd_fills_from_sys.mem_io_*", 0x4843},
      }},
      {{zen4, zen5}, {
        {"l1d_fills", "ls_any_fills_from_sys.all", 0xff44},
        {"l1d_demand_fills", "ls_dmnd_fills_from_sys.all", 0xff43},
        {"llc_accesses_uncore", "l3_lookup_state.all_coherent_accesses_to_l3", 0xff04, uncore},
        {"llc_misses_uncore", "l3_lookup_state.l3_miss", 0x104, uncore},
        {"dtlb_misses", "ls_l1_d_tlb_miss.all_l2_miss", 0xf045},
        {"memory_stall_cycles", "ex_no_retire.load_not_complete", 0xa2d6},
        {"fp_uops_scalar", "fp_ops_retired_by_width.scalar_uops_retired", 0x408},
        {"fp_uops_128", "fp_ops_retired_by_width.pack_128_uops_retired", 0x808},
        {"fp_uops_256", "fp_ops_retired_by_width.pack_256_uops_retired", 0x1008},
        {"fp_uops_512", "fp_ops_retired_by_width.pack_512_uops_retired", 0x2008},
        {"int_vec_uops", "sse_avx_ops_retired.sse_avx_all", 0xf00b},
        {"dram_fills", "ls_dmnd_fills_from_sys.dram_io_*", 0x4843},
        {"retiring_slots", "ex_ret_ops", 0xc1},
        {"issued_uops", "de_src_op_disp.all", 0x7aa},
        {"frontend_slots", "de_no_dispatch_per_slot.no_ops_from_frontend", 0x1000001a0},
        {"backend_slots", "de_no_dispatch_per_slot.backend_stalls", 0x100001ea0},
      }},
      {{zen4}, {
        {"l2_accesses", "l2_request_g1.all_dc", 0xe860},
        {"flops", "fp_ret_sse_avx_ops.all", 0x1f03, pair},
        {"flops_bf16_mac", "fp_ret_sse_avx_ops.bfloat_mac_flops", 0x1003, pair},
      }},
      {{zen5}, {
        {"l1d_accesses", "ls_dispatch.all", 0x729},
        {"l1d_misses", "ls_mab_alloc.load_store_allocations", 0x741},
        {"l2_accesses", "l2_request_g1.all_dc", 0xe060},
        {"l2_fills", "l2_fill_rsp_src.all", 0x10000de65},
        {"flops", "fp_ret_sse_avx_ops.all", 0xf03, pair},
        {"flops_scalar_single", "fp_ret_sse_avx_ops.scalar_single_flops", 0x4f03, pair},
        {"flops_packed_single", "fp_ret_sse_avx_ops.packed_single_flops", 0x6f03, pair},
        {"flops_scalar_double", "fp_ret_sse_avx_ops.scalar_double_flops", 0x8f03, pair},
        {"flops_packed_double", "fp_ret_sse_avx_ops.packed_double_flops", 0xaf03, pair},
        {"sse_avx_instructions", "ex_ret_mmx_fp_instr.sse", 0x4cb},
      }},
      {{n1, v1, n2, v2}, {
        {"loads", "LD_SPEC", 0x70},
        {"stores", "ST_SPEC", 0x71},
        {"l1d_accesses", "L1D_CACHE", 0x4},
        {"l1d_misses", "L1D_CACHE_REFILL", 0x3},
        {"l1d_fills", "L1D_CACHE_REFILL", 0x3},
        {"l2_accesses", "L2D_CACHE", 0x16},
        {"l2_misses", "L2D_CACHE_REFILL", 0x17},
        {"l2_fills", "L2D_CACHE_REFILL", 0x17},
        {"llc_accesses", "LL_CACHE_RD", 0x36},
        {"llc_misses", "LL_CACHE_MISS_RD", 0x37},
        {"dtlb_misses", "DTLB_WALK", 0x34},
        {"unaligned_loads", "UNALIGNED_LD_SPEC", 0x68},
        {"inst_spec", "INST_SPEC", 0x1b},
        {"ase_spec", "ASE_SPEC", 0x74},
        {"vfp_spec", "VFP_SPEC", 0x75},
      }},
      {{v1, n2, v2}, {
        {"memory_stall_cycles", "STALL_BACKEND_MEM", 0x4005},
        {"ase_inst_spec", "ASE_INST_SPEC", 0x8005},
        {"sve_inst_spec", "SVE_INST_SPEC", 0x8006},
        {"fp_scale_ops", "FP_SCALE_OPS_SPEC", 0x80c0},
        {"fp_fixed_ops", "FP_FIXED_OPS_SPEC", 0x80c1},
        {"retiring_slots", "OP_RETIRED", 0x3a},
        {"issued_uops", "OP_SPEC", 0x3b},
        {"backend_slots", "STALL_SLOT_BACKEND", 0x3d},
        {"frontend_slots", "STALL_SLOT_FRONTEND", 0x3e},
        {"stalled_slots", "STALL_SLOT", 0x3f},
        {"branch_mispredicts", "BR_MIS_PRED", 0x10},
      }},
  };
  // clang-format on
  return shared;
}

}  // namespace

std::vector<EventRow> vendor_events(std::string_view design) {
  std::vector<EventRow> rows;
  for (const SharedRows& shared : table()) {
    if (std::count(shared.designs.begin(), shared.designs.end(), design) == 0) continue;
    rows.insert(rows.end(), shared.rows.begin(), shared.rows.end());
  }
  return rows;
}

}  // namespace cachelens
