#include "formats/xml.h"

#include <expat.h>

#include "core/json_members.h"
#include "formats/records.h"

namespace tarn {
namespace {

constexpr int kPieceBytes = 64 * kKilobyte;

std::string_view LocalName(std::string_view name) { return name.substr(name.find(':') + 1); }

struct Reading {
  const XmlVisitor& visitor;
  XML_Parser parser;
  std::string text;
  int depth = 0;
  int64_t bytes_since_tag = 0;
  std::exception_ptr failure;  // It cannot pass through C.

  static void Step(void* self, const auto& step) {
    Reading& reading = *static_cast<Reading*>(self);
    if (reading.failure) return;
    try {
      step(reading);
    } catch (...) {
      reading.failure = std::current_exception();
      XML_StopParser(reading.parser, XML_FALSE);
    }
  }

  void PassTag(int change) {
    depth += change;
    Demand(depth <= kMostNesting, "it is nested more than {} deep, which is the limit",
           kMostNesting);
    text.clear();
    bytes_since_tag = 0;
  }
};

void Listen(XML_Parser parser) {
  XML_SetElementHandler(
      parser,
      [](void* self, const char* name, const char** attributes) {
        Reading::Step(self, [&](Reading& reading) {
          reading.PassTag(1);
          if (reading.visitor.start)
            reading.visitor.start({.name = LocalName(name), .attributes = attributes});
        });
      },
      [](void* self, const char* name) {
        Reading::Step(self, [&](Reading& reading) {
          if (reading.visitor.end) reading.visitor.end(LocalName(name), reading.text);
          reading.PassTag(-1);
        });
      });
  XML_SetCharacterDataHandler(parser, [](void* self, const char* text, int size) {
    Reading::Step(self, [&](Reading& reading) { reading.text.append(text, size); });
  });
  XML_SetStartDoctypeDeclHandler(
      parser, [](void* self, const char*, const char*, const char*, int) {
        Reading::Step(self, [](Reading&) { Demand(false, "its XML has a DTD"); });
      });
}

}  // namespace

std::string_view XmlElement::Attribute(std::string_view wanted) const {
  for (const char** pair = attributes; *pair; pair += 2) {
    if (LocalName(pair[0]) == wanted) return pair[1];
  }
  return "";
}

void ReadXml(const ByteReader& read, const XmlVisitor& visitor) {
  std::unique_ptr<XML_ParserStruct, void (*)(XML_Parser)> parser(XML_ParserCreate(nullptr),
                                                                 XML_ParserFree);
  Reading reading{.visitor = visitor, .parser = parser.get()};
  XML_SetUserData(parser.get(), &reading);
  Listen(parser.get());
  std::string piece(kPieceBytes, '\0');
  for (int size = 1; size > 0 && !(visitor.enough && visitor.enough());) {
    size = static_cast<int>(read(piece));
    reading.bytes_since_tag += size;
    Demand(reading.bytes_since_tag <= kRecordBytes,
           "a value is longer than {} MB, which is the limit", kRecordBytes / kMegabyte);
    XML_Status status = XML_Parse(parser.get(), piece.data(), size, size == 0 ? 1 : 0);
    if (reading.failure) std::rethrow_exception(reading.failure);
    Demand(status == XML_STATUS_OK, "its XML is damaged: {}",
           XML_ErrorString(XML_GetErrorCode(parser.get())));
  }
}

}  // namespace tarn
