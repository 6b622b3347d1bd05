// Prometheus evaluates the packaged dashboard and alerts on what `looplat serve` exports.
'use strict';
const assert = require('node:assert/strict');
const { spawnSync } = require('node:child_process');
const fs = require('node:fs');
const path = require('node:path');
const { setTimeout: sleep } = require('node:timers/promises');
const { ROOT, createTempDirectory, findFreePort, startServer, startWorkload, test, waitUntil } = require('./harness');
const { startServe } = require('./serve-client');

const ALERTS_PATH = path.join(ROOT, 'scripts/packaging/alerts.yaml');
const { panels } = require('../../scripts/packaging/dashboard.json');

// What each panel's first query exceeds after one stall of 2 s and one burst of slow pool tasks.
const PANEL_MINIMUMS = {
  'Turn length': 1,
  'Loop utilization': 0.004,
  'Time stalled, by cause': 0.004,
  'Hotspots: time past the budget': 0.004,
  'Time stalled, by route': 0.004,
  'Ongoing stall': 0.5,
  'Pool queue wait, p99': 0.01,
  'Pool utilization': 0.001,
};

const expandVariables = (expr) => expr.replaceAll('$cgroup', '.*').replaceAll('$__rate_interval', '5m');
const getPanelCondition = ({ title, targets }) => `max(${expandVariables(targets[0].expr)}) > ${PANEL_MINIMUMS[title]}`;
const getAlertQuery = (name) => `ALERTS{alertname="${name}",alertstate="firing"}`;

async function causeIncident(target) {
  const { port } = await target.message('ready');
  for (const route of ['render', 'hash']) await fetch(`http://127.0.0.1:${port}/${route}`);
}

test('in Prometheus, the first stall reaches each panel and fires an alert', async () => {
  const target = await startWorkload('collector.js service');
  const server = await startServe(['-p', target.pid]);
  const [port, data] = [await findFreePort(), createTempDirectory()];
  fs.writeFileSync(path.join(data, 'config'), JSON.stringify({
    global: { scrape_interval: '500ms', evaluation_interval: '500ms' },
    rule_files: [ALERTS_PATH],
    scrape_configs: [{ job_name: 'looplat', static_configs: [{ targets: [server.address] }] }],
  }));
  await startServer(port, 'prometheus', [`--config.file=${data}/config`, `--storage.tsdb.path=${data}`, `--web.listen-address=127.0.0.1:${port}`]);
  const hasResult = async (query) => {
    const response = await fetch(`http://127.0.0.1:${port}/api/v1/query?${new URLSearchParams({ query })}`);
    return response.ok && (await response.json()).data.result.length > 0;
  };
  const waitForResult = (query) => waitUntil(() => hasResult(query)).catch(() => assert.fail(`no result for ${query}`));
  // Prometheus takes 5 s to discover its targets.
  while (!await hasResult('looplat_loops == 1')) await sleep(200);
  assert.ok(!await hasResult(getAlertQuery('EventLoopStalled')));
  await causeIncident(target);

  for (const panel of panels) await waitForResult(getPanelCondition(panel));
  for (const { expr } of panels.flatMap(({ targets }) => targets)) await waitForResult(expandVariables(expr));
  await waitForResult('increase(looplat_hotspot_seconds_total{function="renderPage"}[5m]) > 1');
  await waitForResult('increase(looplat_hotspot_seconds_total{function="hashPassword",cause="pool-starved"}[5m]) > 0');
  await waitForResult(getAlertQuery('EventLoopStalled'));
});

// Each of `tests` has `series`, and `checks`: a minute, a query, and whether it has a result then.
function runRuleTests(tests) {
  const file = path.join(createTempDirectory(), 'tests.json');
  fs.writeFileSync(file, JSON.stringify({
    rule_files: [ALERTS_PATH],
    tests: tests.map(({ series, checks }) => ({
      interval: '1m',
      input_series: series.map(([name, values]) => ({ series: name, values })),
      promql_expr_test: checks.map(([minute, query, hasResult]) => ({
        expr: `group(${query})`, eval_time: `${minute}m`, exp_samples: hasResult ? [{ labels: '{}', value: 1 }] : [],
      })),
    })),
  }));
  const { status, stdout, stderr } = spawnSync('promtool', ['test', 'rules', file], { encoding: 'utf8' });
  assert.equal(status, 0, stdout + stderr);
}

test('in promtool, one stall an hour shows each time, and each alert fires on its condition', async () => {
  const target = await startWorkload('collector.js service');
  const server = await startServe(['-p', target.pid, '--record-on', '1h', '--record-dir', createTempDirectory()]);
  await server.waitForMatch(/^looplat_loops{.*} 1$/m);
  const before = await server.scrape('hourly');
  await causeIncident(target);
  await server.waitForMatch(/function="hashPassword"/);
  const [first, second] = [await server.scrape('hourly'), await server.scrape('hourly')];
  const names = [...second.keys()];
  // Replays the three scrapes around minute 30, and repeats the increase at minutes 90 and 150.
  const getHourlyValue = (name, minute) => {
    if (minute <= 30) return (minute < 30 ? before : first).get(name) ?? '_';
    return second.get(name) + Math.floor((minute - 30) / 60) * (second.get(name) - (before.get(name) ?? 0));
  };
  const counters = names.filter((name) => /_(total|bucket|count|sum){|^looplat_loops/.test(name));
  const counterPanels = panels.filter(({ targets }) => targets[0].expr.includes('rate(looplat'));
  const hourly = {
    series: counters.map((name) => [name, Array.from({ length: 160 }, (_, minute) => getHourlyValue(name, minute)).join(' ')]),
    checks: [getAlertQuery('EventLoopStalled'), ...counterPanels.map(getPanelCondition)]
      .flatMap((query) => [32, 92, 152].flatMap((minute) => [[minute, query, true], [minute - 10, query, false]])),
  };
  // An alert, one of the exported series, and that series' values from minute 10 on.
  const conditions = [
    ['EventLoopHung', /^looplat_ongoing_stall_seconds/, '30+60x30'],
    ['EventLoopBlocked', /^looplat_hotspot_seconds_total.*renderPage/, '0+6x30'],
    ['EventLoopShortOfCpu', /^looplat_stall_seconds_total.*throttled/, '0+6x30'],
    ['EventLoopSaturated', /^looplat_loop_utilization_ratio/, '0.9+0x30'],
    ['WorkerPoolStarved', /^looplat_pool_starved_seconds_total/, '0+6x30'],
    ['LooplatNotRecording', /^looplat_recording_failures_total/, '0+1x30'],
    ['LooplatStale', /^looplat_data_age_seconds/, '30+60x30'],
  ];

  assert.deepEqual(['EventLoopStalled', ...conditions.map(([alert]) => alert)].sort(), fs.readFileSync(ALERTS_PATH, 'utf8').match(/(?<=alert: )\w+/g).sort());
  runRuleTests([hourly, ...conditions.map(([alert, pattern, values]) => ({
    series: [[names.find((name) => pattern.test(name)), `0+0x9 ${values}`]],
    checks: [[9, getAlertQuery(alert), false], [35, getAlertQuery(alert), true]],
  }))]);
});
