#include "report/report.hpp"

#include "html/pages.hpp"
#include "metrics/scrape.hpp"
#include "report/json.hpp"
#include "report/text.hpp"

namespace cachelens {

std::string render_report(const Snapshot& snapshot, ReportFormat format, SourceChoice choice) {
  const Snapshot shown = with_source(snapshot, choice);
  switch (format) {
    case ReportFormat::json: return json_report(shown);
    case ReportFormat::html: return html_report(shown);
    case ReportFormat::prometheus: return ScrapeWriter{}.write(shown);
    case ReportFormat::text: break;
  }
  return text_report(shown);
}

}  // namespace cachelens
