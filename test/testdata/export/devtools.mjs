// Prints as JSON how many entries of each name the trace engine of Chrome's DevTools
// would draw, by the name of their thread.
//
//   node devtools.mjs NODE_MODULES FILE
import fs from 'node:fs';

const [modules, path] = process.argv.slice(2);
await import(`${modules}/@paulirish/trace_engine/analyze-trace.mjs`); // for what it puts in the browser's place
const {TraceModel} = await import(`${modules}/@paulirish/trace_engine/models/trace/trace.js`);

const model = TraceModel.Model.createWithAllHandlers();
await model.parse(JSON.parse(fs.readFileSync(path, 'utf8')).traceEvents);
const drawn = {};
for (const process of model.parsedTrace().data.Renderer.processes.values()) {
  for (const thread of process.threads.values()) {
    const counts = drawn[thread.name ?? ''] ??= {};
    for (const entry of thread.entries) counts[entry.name] = (counts[entry.name] ?? 0) + 1;
  }
}
console.log(JSON.stringify(drawn));
