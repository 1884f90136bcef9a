// Each of several threads stores compressed rows in an SQLite file, and reads them back.
#include <sqlite3.h>
#include <zlib.h>

#include "tests/programs/support/threads.h"

enum { kThreads = 4, kRows = 100, kTextSize = 2000 };

static uLong checksums[kThreads];

static void Execute(sqlite3* database, const char* sql) {
  CHECK(sqlite3_exec(database, sql, NULL, NULL, NULL) == SQLITE_OK);
}

static sqlite3_stmt* Prepare(sqlite3* database, const char* sql) {
  sqlite3_stmt* statement = NULL;
  CHECK(sqlite3_prepare_v2(database, sql, -1, &statement, NULL) == SQLITE_OK);
  return statement;
}

static void Store(sqlite3* database, int seed) {
  Execute(database, "BEGIN; CREATE TABLE texts (packed BLOB)");
  sqlite3_stmt* insert = Prepare(database, "INSERT INTO texts VALUES (?)");
  for (int row = 0; row < kRows; ++row) {
    Bytef text[kTextSize];
    for (int i = 0; i < kTextSize; ++i) text[i] = 'a' + (seed + i * i / (row + 1)) % 26;
    Bytef packed[2 * kTextSize];
    uLongf size = sizeof packed;
    CHECK(compress(packed, &size, text, sizeof text) == Z_OK);
    CHECK(sqlite3_bind_blob(insert, 1, packed, size, SQLITE_STATIC) == SQLITE_OK);
    CHECK(sqlite3_step(insert) == SQLITE_DONE);
    CHECK(sqlite3_reset(insert) == SQLITE_OK);
  }
  CHECK(sqlite3_finalize(insert) == SQLITE_OK);
  Execute(database, "COMMIT");
}

static uLong Checksum(sqlite3* database) {
  uLong checksum = 0;
  sqlite3_stmt* query = Prepare(database, "SELECT packed FROM texts ORDER BY rowid");
  for (int row = 0; row < kRows; ++row) {
    CHECK(sqlite3_step(query) == SQLITE_ROW);
    const Bytef* packed = sqlite3_column_blob(query, 0);
    Bytef text[kTextSize];
    uLongf size = sizeof text;
    CHECK(uncompress(text, &size, packed, sqlite3_column_bytes(query, 0)) == Z_OK);
    checksum = crc32(checksum, text, size);
  }
  CHECK(sqlite3_finalize(query) == SQLITE_OK);
  return checksum;
}

THREAD(StoreAndRead) {
  const int index = (intptr_t)argument;
  char path[32];
  CHECK(snprintf(path, sizeof path, "rows%d.db", index) > 0);
  sqlite3* database = NULL;
  CHECK(sqlite3_open(path, &database) == SQLITE_OK);
  Store(database, index);
  checksums[index] = Checksum(database);
  CHECK(sqlite3_close(database) == SQLITE_OK);
  return NULL;
}

int main(void) {
  RunThreads(kThreads, StoreAndRead);
  for (int i = 0; i < kThreads; ++i) Say("thread %d: %08lx", i, checksums[i]);
  return 0;
}
