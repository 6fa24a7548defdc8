#pragma once

namespace cachelens {

/// What is kept of one burst.
struct BurstTally {};

}  // namespace cachelens
