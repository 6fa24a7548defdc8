#pragma once

// The five models, and the simulator and trace analysis beneath them.
#include "cachelens/access_tracker.hpp"
#include "cachelens/advice.hpp"
#include "cachelens/cache_stats.hpp"
#include "cachelens/lru_cache.hpp"
#include "cachelens/memory_access_profile.hpp"
#include "cachelens/miss_curve.hpp"
#include "cachelens/performance_manager.hpp"
#include "cachelens/reuse_stack.hpp"
#include "cachelens/trace_analyzer.hpp"
#include "cachelens/units.hpp"
#include "cachelens/vectorization_analyzer.hpp"
