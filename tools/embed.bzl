"""Putting a file into a binary."""

def embed_file(name, src, symbol, **kwargs):
    """A library with the bytes of `src` between the symbols SYMBOL_start and SYMBOL_end.

    The bytes are spelled out, since Bazel would not see that `.incbin` depends on the file.
    """
    native.genrule(
        name = name + "_source",
        srcs = [src],
        outs = [name + ".s"],
        cmd = """{{
            printf '.section .note.GNU-stack, "", @progbits\\n.section .rodata\\n'
            printf '.globl {symbol}_start, {symbol}_end\\n{symbol}_start:\\n'
            od -An -v -tu1 $< | sed -E 's/([0-9]) /\\1,/g; s/^/.byte/'
            printf '{symbol}_end:\\n'
        }} >$@""".format(symbol = symbol),
    )
    native.cc_library(name = name, srcs = [name + ".s"], **kwargs)
