// A parser with four bugs, to try `mvx triage` on. It reads the file that it is given, in which
// each record has a letter for its type, a byte for its length, and its contents.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct Record {
  int type;
  size_t length;
  unsigned char bytes[256];
};

static char* title;

// NOLINTBEGIN(clang-analyzer-*): these are the bugs.
static void set_title(const struct Record* record) {
  free(title);
  title = strndup((const char*)record->bytes, record->length);
}

// There may be no title yet.
static void capitalise_title(void) { title[0] &= ~('a' - 'A'); }

// It believes the length that the record claims, and so may send more than it has copied.
static void echo(const struct Record* record) {
  if (record->length == 0) return;
  const size_t claimed = record->bytes[0];
  char* reply = malloc(sizeof record->bytes);
  memcpy(reply, record->bytes + 1, record->length - 1);
  fwrite(reply, 1, claimed < 32 ? 0 : claimed, stdout);
  free(reply);
}

// An empty name is given one that is sure to be unique.
static void print_name(const struct Record* record) {
  if (record->length == 0) {
    printf("object-%p\n", (void*)record);
  } else {
    printf("%.*s\n", (int)record->length, record->bytes);
  }
}

// The index is never checked.
static void count_colour(const struct Record* record) {
  static int counts[16];
  if (record->length == 4) ++counts[(size_t)record->bytes[3] << 24];
}
// NOLINTEND(clang-analyzer-*)

static int read_record(FILE* file, struct Record* record) {
  record->type = fgetc(file);
  const int length = record->type == EOF ? EOF : fgetc(file);
  record->length = length == EOF ? 0 : fread(record->bytes, 1, length, file);
  return length != EOF && record->length == (size_t)length;
}

int main(int argc, char** argv) {
  FILE* file = argc == 2 ? fopen(argv[1], "r") : NULL;
  if (file == NULL) return 2;
  for (struct Record record; read_record(file, &record);) {
    if (record.type == 'T') set_title(&record);
    if (record.type == 'U') capitalise_title();
    if (record.type == 'E') echo(&record);
    if (record.type == 'N') print_name(&record);
    if (record.type == 'C') count_colour(&record);
  }
  return fclose(file);
}
