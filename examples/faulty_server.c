// A server with six deliberate memory bugs, for mvx to find. It listens on 127.0.0.1 only, and
// serves one client at a time. Each request is a line, and each bug is in a function of its name.
//
//   Function                      Harmless       Faulty
//   over_read                     read 0 10      read 69990 50
//   format_string                 say hello      say %p %p %p %p %p %p
//   stack_overflow                hello Ada      hello NAME, with 20 letters or more
//   overwritten_function_pointer  login 416461   login HEX, with more than 16 bytes
//   use_after_free                note milk      note TEXT, with more than 16 letters
//   uninitialised_reply           ruler 16       ruler 48
//
// `quit` ends the server.

#include <fcntl.h>
#include <netinet/in.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
  kDocumentSize = 70000,
  kMaxReply = 80000,
  kMaxLine = 256,
  kMaxNote = 16,
};

struct Session {
  unsigned char user[16];
  void (*welcome)(int client);
};

// They are neighbours on the heap.
static char* document;
static struct Session* session;

static void fail(const char* what) {
  perror(what);
  exit(EXIT_FAILURE);
}

static void* allocate(size_t size) {
  void* memory = malloc(size);
  if (memory == NULL) fail("malloc");
  return memory;
}

static void release(void* memory) { free(memory); }

static void reply(int client, const void* bytes, size_t size) {
  static char line[kMaxReply + 2];
  if (size > kMaxReply) size = kMaxReply;
  memcpy(line, bytes, size);
  line[size] = '\r';
  line[size + 1] = '\n';
  send(client, line, size + 2, MSG_NOSIGNAL);
}

static void reply_text(int client, const char* text) { reply(client, text, strlen(text)); }

static void welcome_guest(int client) { reply_text(client, "welcome, guest"); }

// No request is meant to lead here. The file in the working folder shows that one has.
__attribute__((used, retain)) static void write_marker(int client) {
  const int marker = open("marker", O_WRONLY | O_CREAT | O_EXCL, 0600);
  if (marker >= 0) close(marker);
  reply_text(client, "marker written");
}

// Checks where the excerpt starts, but not where it ends.
static void over_read(int client, const char* argument) {
  char* rest = NULL;
  const size_t start = strtoul(argument, &rest, 10);
  const size_t length = strtoul(rest, NULL, 10);
  if (start < kDocumentSize) {
    reply(client, document + start, length);
  } else {
    reply_text(client, "out of range");
  }
}

// Takes the client's text for a format.
static void format_string(int client, const char* argument) {
  char text[kMaxLine];
  snprintf(text, sizeof text, argument, argument);
  reply_text(client, text);
}

// Copies a name of any length.
static void stack_overflow(int client, const char* argument) {
  char name[20];
  const size_t length = strlen(argument);
  for (size_t i = 0; i <= length; ++i) name[i] = argument[i];
  reply(client, name, length);
}

// Decodes a user name of any length, in front of a function pointer.
static void overwritten_function_pointer(int client, const char* argument) {
  for (size_t i = 0; i < strlen(argument) / 2; ++i) {
    const char digits[] = {argument[2 * i], argument[2 * i + 1], '\0'};
    session->user[i] = strtoul(digits, NULL, 16);
  }
  session->welcome(client);
}

// Throws a long note away, and then quotes it.
static void use_after_free(int client, const char* argument) {
  const size_t length = strlen(argument);
  char* note = allocate(length + 1);
  memcpy(note, argument, length + 1);
  if (length > kMaxNote) release(note);
  reply(client, note, length);  // NOLINT(clang-analyzer-unix.Malloc): this is the bug.
  if (length <= kMaxNote) release(note);
}

// Sends a ruler of any length, but has marks for only the start of it.
static void uninitialised_reply(int client, const char* argument) {
  static const char kMarks[] = "0123456789abcdef";
  const size_t length = strtoul(argument, NULL, 10) % kMaxLine;
  char* ruler = allocate(length + 1);
  for (size_t i = 0; i < length && kMarks[i] != '\0'; ++i) ruler[i] = kMarks[i];
  reply(client, ruler, length);
  release(ruler);
}

static void answer(int client, const char* line) {
  static const struct {
    const char* prefix;
    void (*handle)(int client, const char* argument);
  } kRequests[] = {
      {"read ", over_read},       {"say ", format_string},
      {"hello ", stack_overflow}, {"login ", overwritten_function_pointer},
      {"note ", use_after_free},  {"ruler ", uninitialised_reply},
  };
  for (size_t i = 0; i < sizeof kRequests / sizeof kRequests[0]; ++i) {
    const size_t length = strlen(kRequests[i].prefix);
    if (strncmp(line, kRequests[i].prefix, length) == 0) {
      kRequests[i].handle(client, line + length);
      return;
    }
  }
  reply_text(client, "unknown request");
}

// Returns whether the client has asked the server to quit.
static bool serve(int client) {
  FILE* requests = fdopen(client, "r");
  if (requests == NULL) fail("fdopen");
  bool quit = false;
  for (char line[kMaxLine]; !quit && fgets(line, sizeof line, requests) != NULL;) {
    line[strcspn(line, "\r\n")] = '\0';
    quit = strcmp(line, "quit") == 0;
    if (!quit) answer(client, line);
  }
  fclose(requests);
  return quit;
}

static int listen_on_loopback(int port) {
  const struct sockaddr_in address = {
      .sin_family = AF_INET,
      .sin_port = htons(port),
      .sin_addr.s_addr = htonl(INADDR_LOOPBACK),
  };
  const int listener = socket(AF_INET, SOCK_STREAM, 0);
  if (listener < 0) fail("socket");
  const int on = 1;
  if (setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) != 0) fail("setsockopt");
  if (bind(listener, (const struct sockaddr*)&address, sizeof address) != 0) fail("bind");
  if (listen(listener, SOMAXCONN) != 0) fail("listen");
  return listener;
}

int main(int argc, char** argv) {
  const long port = argc == 2 ? strtol(argv[1], NULL, 10) : 0;
  if (port < 1 || port > 65535) {
    fputs("usage: faulty_server PORT\n", stderr);
    return EXIT_FAILURE;
  }
  document = memset(allocate(kDocumentSize), '.', kDocumentSize);
  session = allocate(sizeof *session);
  *session = (struct Session){.user = "guest", .welcome = welcome_guest};

  const int listener = listen_on_loopback(port);
  for (;;) {
    const int client = accept(listener, NULL, NULL);
    if (client < 0) fail("accept");
    if (serve(client)) return EXIT_SUCCESS;
  }
}
