// Serves index.html on the given port until stdin ends. libuv's thread pool reads the file.
const fs = require('node:fs/promises');
const http = require('node:http');

const server = http.createServer(async (request, response) => {
  response.end(await fs.readFile('index.html'));
});
server.listen(Number(process.argv[2]), '127.0.0.1');
process.stdin.on('end', () => server.close()).resume();
