// Runs the WebAssembly builds of Perfetto's tools, from the folder of its web interface.
//
//   node perfetto.mjs FOLDER TRACE           prints the trace by Perfetto's protobuf definitions
//   node perfetto.mjs FOLDER TRACE QUERY...  prints the first column of each query as a line of JSON
import fs from 'node:fs';
import v8 from 'node:v8';
import vm from 'node:vm';

const [folder, path, ...queries] = process.argv.slice(2);
const trace = fs.readFileSync(path);
v8.setFlagsFromString('--liftoff-only'); // optimizing takes longer than the work

// A bundle is a worker's script. This stops it short of its entry point, and starts its module.
async function load(bundle, factory, wasm, options) {
  const source = fs.readFileSync(`${folder}/${bundle}`, 'utf8').replace(/^var \w+Exports = require\w+\(\);$/m, `return ${factory}();`);
  Object.assign(globalThis, {self: globalThis, importScripts() {}, location: {href: ''}});
  const start = vm.runInThisContext(`(() => { ${source.replace(/^var \w+ = \(function/m, 'return (function')}\n})()`);
  let module;
  await new Promise(ready => {
    module = start({...options, wasmBinary: fs.readFileSync(`${folder}/${wasm}`), noInitialRun: true, onRuntimeInitialized: ready});
  });
  return module;
}

const varint = n => (n < 128 ? [n] : [n % 128 + 128, ...varint(Math.floor(n / 128))]);
const number = (field, n) => Buffer.from([...varint(field * 8), ...varint(n)]);
const bytes = (field, data) => Buffer.concat([Buffer.from([...varint(field * 8 + 2), ...varint(data.length)]), data]);

// Returns the occurrences of a length-delimited field.
function find(message, field) {
  const found = [];
  let at = 0;
  const next = () => (message[at] < 128 ? message[at++] : message[at++] - 128 + 128 * next());
  while (at < message.length) {
    const key = next();
    const size = {0: () => next() * 0, 1: () => 8, 2: next, 5: () => 4}[key % 8]();
    if (key === field * 8 + 2) found.push(message.subarray(at, at + size));
    at += size;
  }
  return found;
}
const follow = (message, ...fields) => fields.reduce((all, field) => all.flatMap(m => find(m, field)), [message]);

async function query() {
  const module = await load('engine_bundle.js', 'requireTrace_processor', 'trace_processor.wasm', {printErr: console.error});
  let replies;
  const receive = module.addFunction((at, size) => replies.push(module.HEAPU8.slice(at >>> 0, (at >>> 0) + size)), 'vii');
  const piece = 1 << 20;
  const buffer = module.ccall('trace_processor_rpc_init', 'number', ['number', 'number'], [receive, 2 * piece]) >>> 0;
  let sequence = 0;
  const call = (method, ...args) => {
    const request = bytes(1, Buffer.concat([number(1, sequence++), number(2, method), ...args]));
    replies = [];
    module.HEAPU8.set(request, buffer);
    module.ccall('trace_processor_on_rpc_request', 'void', ['number'], [request.length]);
    const reply = Buffer.concat(replies);
    for (const error of [...follow(reply, 1, 5), ...follow(reply, 1, 201, 2), ...follow(reply, 1, 203, 2)]) throw new Error(error);
    return reply;
  };
  const [append, finalize, run] = [1, 2, 3];
  for (let at = 0; at < trace.length; at += piece) call(append, bytes(101, trace.subarray(at, at + piece)));
  call(finalize);
  for (const sql of queries) {
    const text = `with result(value) as (${sql}) select ifnull(cast(value as text), '') from result`;
    const batches = follow(call(run, bytes(103, bytes(1, Buffer.from(text)))), 1, 203, 3, 5);
    console.log(JSON.stringify(batches.flatMap(cells => cells.toString().split('\0').slice(0, -1))));
  }
}

async function print() {
  const module = await load('traceconv_bundle.js', 'requireTraceconv$1', 'traceconv.wasm', {print: console.log, printErr() {}});
  module.FS.writeFile('/trace', trace);
  module.callMain(['text', '/trace', '/text']);
  process.stdout.write(module.FS.readFile('/text'));
}

await (queries.length > 0 ? query() : print());
