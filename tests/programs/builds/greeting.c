// Prints the greeting of libgreeting1.so, which lies in its own folder.
void Greet(void);

int main(void) {
  Greet();
  return 0;
}
