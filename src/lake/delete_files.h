// Position delete files and deletion vectors.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "lake/table.h"

namespace tarn::lake {

// `rows` must not be empty, and its data files must all be in `partition`.
DeleteFile WritePositionDeletes(const Files& io, const Table& table,
                                const iceberg::Partition& partition, DeletesByFile rows);

// One Puffin file, with a vector of all the deleted rows of each of `files`.
std::vector<DeleteFile> WriteVectors(const Files& io, const Table& table,
                                     std::span<const TableFile* const> files);

// Either kind.
DeleteFile ReadDeleteFile(const Files& io, const std::string& table_id,
                          const iceberg::DataFile& file);

}  // namespace tarn::lake
