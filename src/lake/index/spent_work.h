// Counts the work that the process has spent for want of a cache entry. Building the entry once
// that work is about as large as the building costs at most twice the better choice, whatever
// follows.
#pragma once

#include <string>

#include "storage/cache.h"

namespace tarn::lake {

// Adds `work`, in any unit, to what has been spent for want of the entry `name`. Returns the sum.
// Sums may be forgotten at any time. Safe to call from any thread.
double AddSpentWork(const Cache& cache, const std::string& name, double work);

}  // namespace tarn::lake
