// Prints one short line for each report in /reports. Whole reports take seconds on a serial console.
'use strict';
const fs = require('node:fs');

for (const file of fs.readdirSync('/reports')) {
  const report = JSON.parse(fs.readFileSync(`/reports/${file}`));
  const summary = {
    hook: report.capture.hook,
    sampleCount: report.capture.samples,
    loopCount: report.loops.length,
    taskCount: report.pools[0]?.tasks,
    hasCallbacks: report.loops.some((loop) => loop.callbacks),
    isThrottled: report.loops.some((loop) => loop.throttled_ms > 0),
    hasFallback: /sample clock|no probes/.test(report.notes.join()),
  };
  console.log(`summary ${file}: ${JSON.stringify(summary)}`);
}
