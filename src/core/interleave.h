// Work on many tables that takes turns at what they share, and overlaps in their own files.
#pragma once

#include <cstddef>
#include <functional>

namespace tarn {

// Calls `work` with each index below `count`. Many are spread over a few threads, of which only one
// runs at a time, apart from what they do Aside. Fails as ParallelFor does.
void Interleave(size_t count, const std::function<void(size_t)>& work);

// Runs a step that shares nothing with the other work of an Interleave. Outside one, just runs it.
void Aside(const std::function<void()>& step);

}  // namespace tarn
