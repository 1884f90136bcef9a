// A TCP connection on loopback, with addresses, options and readiness handed to every variant.
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/select.h>
#include <sys/socket.h>

#include "tests/programs/support/io.h"

static void AwaitReadable(int fd) {
  fd_set readable;
  FD_ZERO(&readable);
  FD_SET(fd, &readable);
  struct timeval left = {3600, 0};
  CHECK(select(fd + 1, &readable, NULL, NULL, &left) == 1 && FD_ISSET(fd, &readable));
  CompareBetweenVariants(&left, sizeof left);
  struct pollfd wanted[] = {{.fd = -1}, {.fd = fd, .events = POLLIN}};
  CHECK(poll(wanted, COUNT_OF(wanted), -1) == 1 && wanted[1].revents == POLLIN);
}

// The kernel cuts the address to the room given, but reports its full size.
static int AcceptIntoSmallBuffer(int listener) {
  char peer[sizeof(struct sockaddr_in)];
  memset(peer, 'x', sizeof peer);
  socklen_t size = 4;
  const int fd = accept4(listener, (struct sockaddr*)peer, &size, SOCK_CLOEXEC);
  CHECK(fd >= 0 && size == sizeof peer && peer[4] == 'x');
  CompareBetweenVariants(peer, sizeof peer);
  return fd;
}

static void Converse(int listener, const struct sockaddr_in* address) {
  const int client = socket(AF_INET, SOCK_STREAM, 0);
  CHECK(client >= 0 && connect(client, (const struct sockaddr*)address, sizeof *address) == 0);
  const int server = AcceptIntoSmallBuffer(listener);

  int option = 1;
  socklen_t size = sizeof option;
  CHECK(setsockopt(client, IPPROTO_TCP, TCP_NODELAY, &option, size) == 0);
  CHECK(getsockopt(client, SOL_SOCKET, SO_ERROR, &option, &size) == 0 && option == 0);

  char text[16] = "";
  CHECK_FAILS(recv(server, text, sizeof text, MSG_DONTWAIT), EAGAIN);
  CHECK(send(client, "hello", 5, 0) == 5 && shutdown(client, SHUT_WR) == 0);
  AwaitReadable(server);
  CHECK(recv(server, text, sizeof text - 1, MSG_WAITALL) == 5);
  CHECK(close(client) == 0 && close(server) == 0);
  Say("received %s", text);
}

// With MSG_TRUNC the result is larger than what was stored.
static void TruncatedDatagram(void) {
  int ends[2];
  char text[] = "........";
  CHECK(socketpair(AF_UNIX, SOCK_DGRAM, 0, ends) == 0 && send(ends[0], "datagram", 8, 0) == 8);
  CHECK(recv(ends[1], text, 4, MSG_TRUNC) == 8);
  Say("received %s", text);
}

int main(void) {
  struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof address;
  const int listener = socket(AF_INET, SOCK_STREAM, 0);
  CHECK(listener >= 0 && bind(listener, (struct sockaddr*)&address, size) == 0);
  CHECK(listen(listener, 1) == 0 && getsockname(listener, (struct sockaddr*)&address, &size) == 0);
  for (int round = 0; round < kRounds; ++round) Converse(listener, &address);
  TruncatedDatagram();
  return 0;
}
