// One for each kind of source: it knows what has been read, and reads the rest into a Landing.
#pragma once

#include <map>
#include <memory>
#include <string>

#include "pipelines/intake/landing.h"

namespace tarn::pipelines {

class Feeder {
 public:
  virtual ~Feeder() = default;

  // Looks at how much the source has now.
  virtual void Aim() = 0;
  // Reads a little of that. False if nothing was left.
  virtual bool Feed() = 0;
  // Runs within the transaction that commits what has been fed.
  virtual void Acknowledge() {}
};

std::unique_ptr<Feeder> FeedFiles(Landing& landing);
std::unique_ptr<Feeder> FeedInbox(Landing& landing);
std::unique_ptr<Feeder> FeedKafka(Landing& landing);

// What the next sync would read, in words, by the source of each table. These change nothing.
using Outlook = std::map<std::string, std::string>;
Outlook ForeseeFiles(lake::Lake& lake, const ConnectionOptions& options);
Outlook ForeseeInbox(lake::Lake& lake, const ConnectionOptions& options);
Outlook ForeseeKafka(lake::Lake& lake, const ConnectionOptions& options);

}  // namespace tarn::pipelines
