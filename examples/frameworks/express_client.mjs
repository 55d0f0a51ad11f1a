const url = `http://127.0.0.1:${process.env.PORT ?? 3000}/chat`;
const body = "Check the balance of account A1, then transfer 100 from it.";
const response = await fetch(url, { method: "POST", body });
console.log(await response.text());
process.exitCode = response.ok ? 0 : 1;
