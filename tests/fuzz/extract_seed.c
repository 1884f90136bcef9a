// A small program with something of each kind that `mvx flow extract` follows.
static long call(long number) {
  __asm__ volatile("syscall" : "+a"(number) : : "rcx", "r11");
  return number;
}

static long ask(void) { return call(39); }
long (*pointer)(void) = ask;

static void clean_up(const long* result) { call(*result); }

void start(void) {
  __attribute__((cleanup(clean_up))) const long result = pointer();
  switch (result) {
    case 0:
      call(1);
      break;
    case 1:
      call(3);
      break;
    case 2:
      call(5);
      break;
    case 3:
      call(7);
      break;
    case 4:
      call(9);
      break;
    default:
      call(60);
  }
}
