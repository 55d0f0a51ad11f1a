// Unpacks what page_data.py packed. Equal messages have one number, in `data.shared`.

const data = byId("data") && JSON.parse(byId("data").textContent);

function unpackMessage(number) {
  const [role, name, text] = data.shared[number];
  return { role, name, text };
}

function unpackCalls(packed) {
  return Array.from({ length: packed.length / 3 }, (_, place) => {
    const [call, start, length] = packed.slice(3 * place, 3 * place + 3);
    const [asked, answered, intended, ...plain] = data.shared[call];
    const fields = Object.fromEntries(data.fields.map((name, at) => [name, plain[at]]));
    return {
      ...fields,
      asked,
      answered,
      intended,
      start: start / 1000,
      end: (start + length) / 1000,
    };
  });
}

function unpackTrial(number) {
  const [name, mark, seconds, count, first, told, stdout, stderr, calls, schedule = name] =
    data.trials[number];
  const [reason, ending, findings] = data.shared[told];
  const said = {
    reason,
    ending,
    findings,
    stdout: data.shared[stdout],
    stderr: data.shared[stderr],
  };
  return { name, schedule, mark, seconds, count, first, calls: unpackCalls(calls), ...said };
}

const nameOf = (number) => data.trials[number][0];
const markOf = (number) => data.trials[number][1];
/** -1 if there is no such trial. */
const numberOf = (name) => data.trials.findIndex(([each]) => each === name);

/** The clean run of the test that a schedule is for. */
function cleanCalls(schedule) {
  const test = schedule.slice(0, Math.max(0, schedule.lastIndexOf("/")));
  return unpackCalls(data.calls).filter((_, place) => data.tests[place] === test);
}
