"""Valid inputs for each fuzz target to start from, and the inputs that fuzzing found faults with.

As a program, it writes both to a folder for each target, under the current one.
"""

import json
import pickle
import struct
import zipfile
from pathlib import Path
from typing import NamedTuple

from fuzz import checkpoints


def safetensors(header, data_size):
    text = json.dumps(header).encode()
    return struct.pack("<Q", len(text)) + text + bytes(range(data_size))


def tensor(dtype, shape, begin, end):
    """Returns the description of one tensor in a safetensors header."""
    return {"dtype": dtype, "shape": shape, "data_offsets": [begin, end]}


def npy(descr, shape, data_size, fortran=False, version=1):
    header = f"{{'descr': {descr}, 'fortran_order': {fortran}, 'shape': {shape}, }}\n".encode()
    length = struct.pack("<H" if version == 1 else "<I", len(header))
    return b"\x93NUMPY" + bytes([version, 0]) + length + header + bytes(range(data_size))


def idx(count, height, width):
    """Returns an input of the target idx: the size of the labels' file, that file, and the images' file."""
    labels = struct.pack(">II", 0x801, count) + bytes(k % 3 for k in range(count))
    images = struct.pack(">4I", 0x803, count, height, width) + bytes(count * height * width)
    return bytes([len(labels)]) + labels + images


REVIEWS = [("pos" if k % 2 else "neg", f"a fine film {k}") for k in range(24)]
CSV = "label,text\n" + "".join(f'{label},"{text}, ""so"" it\'s"\n' for label, text in REVIEWS)
TSV = "".join(f"{k}\t{text} é\t{label}\r\n" for k, (label, text) in enumerate(REVIEWS))

SUITE = """; a comment
[a b]
run = train --steps 9 --out 'x y.h5' \\
    --data "t"
loss: 1e-2
resume = 3
golden = g.h5 --rtol 1
[c]
after = "a b"
requires = cpu, ref
timeout = 5 # seconds
known = why
run = secant scan x
[d]
files = a.c, b.c
devices = cpu ref
dtypes = f32
build = make ${FILE}.so
run = check ~/$FILE
"""

PTX = r""".version 8.0
.target sm_80
.address_size 64
.extern .shared .align 16 .b8 dynamic[];
.global .align 1 .b8 text[3] = {104, 105};
.const .f32 scale[2][1] = {{0f3F800000}, {1.5}};
.extern .func (.param .b32 r) vprintf(.param .b64 a, .param .b64 b);
.func (.param .b32 r) one() { st.param.b32 [r], 1; ret; }
.global .u64 table[2] = {one, generic(text) + 1};
.visible .entry k(.param .u64 p, .param .align 4 .b8 s[8]) .maxntid 64, 1, 1
{
    .reg .pred %p<2>; .reg .b32 %r<9>; .reg .b64 %rd<2>;
    .local .align 4 .b8 depot[16];
    .shared .f32 tile[32];
    .loc 1 7 3
    ld.param.u64 %rd1, [p]; // a comment
    mov.u32 %r1, %tid.x;
L:  .loc 1 9 1, function_name $s, inlined_at 1 7 3
    ld.global.v2.b32 {%r2, _}, [%rd1+-8];
    shfl.sync.down.b32 %r3|%p1, %r2, 1 << 2, 31, -1;
    mma.sync.aligned.m16n8k8.row.col.f16.f16.f16.f16 {%r4, %r5}, {%r1, %r2}, {%r3}, {0, 0};
    { .param .b32 v; call.uni (v), one, (); ld.param.b32 %r6, [v+0]; }
T:  .branchtargets L, E;
    @!%p1 brx.idx %r6, T;
    cvt.rn.bf16x2.f32 %r7, %r1, 0d3FF0000000000000;
    atom.shared.cas.b32 %r8, [tile+4], %r1, 0x10U;
    cp.async.ca.shared.global [dynamic], [%rd1], 4, %r1;
    bar.red.popc.u32 %r1, 0, !%p1;
E:  ret;
}
.file 1 "caf\303\251.cu"
.section .debug_str { $s: .b8 0 }
"""

SEEDS = {
    "safetensors": [
        safetensors(
            {"a.b": tensor("F32", [2, 3], 0, 24), "c": tensor("BF16", [4], 24, 32), "__metadata__": {"k": "v"}}, 32
        ),
        safetensors({"e": tensor("I64", [0, 2], 0, 0), "f": tensor("F8_E4M3", [], 0, 1)}, 1),
    ],
    "npy": [
        npy("'<f4'", (2, 3), 24),
        npy("'>c16'", (2, 2), 64, fortran=True, version=2),
        npy("'<U2'", (3,), 24),
        npy("'<f16'", (2,), 32),
        npy("'<M8[s]'", (), 8),
        npy("[('a', '<f2'), ('b', '|S2')]", (2,), 8, version=3),
    ],
    "idx": [idx(20, 2, 3)],
    "torch": [
        checkpoints.legacy(),
        checkpoints.zipped(checkpoints.checkpoint()),
        checkpoints.zipped(checkpoints.checkpoint(), zipfile.ZIP_DEFLATED),
        pickle.dumps({"a": [b"bytes", bytearray(3), frozenset({1}), 2j], "b": Path("c")}, 5),
    ],
    "distributed": [checkpoints.distributed()],
    "gguf": [checkpoints.gguf(type_number) for type_number in (1, 2, 8, 11, 12, 14, 39)],
    "labelled": [
        CSV.encode(),
        CSV.replace(",", ";").encode("utf-16"),
        TSV.encode("cp1252"),
        b"so dull\n" * 12 + b"\f" + "très bien\n".encode() * 12,
    ],
    "signature": [
        b"x[n,c,w], k[c/g,r]:i8>=-3, t[n]<c:ignores(-100) -> y[n,c,(w+2*p-r)/2+1]; p=0|1\n"
        b"c%g, r<=w, n=1|8\ng=1|2\nx, grad",
        b"x[n]:logits, w[n]:accumulates -> y[n]\n\n\n1\ny=x, grad/x=grad/y",
        b"x[n,d]>0<=1, w[4*h+1,d/2]:bf16:sparse(n), i[n]<v, l[]<=n -> y[n-h], s[]:saved; e=1e-5|true\n"
        b"d%8, n<=9, h>2\ne=*",
        b"p[n], m[n]:mask, c[]:const -> p[n]",
    ],
    "slice": [b"[2, :, 1:-5:3]", b"..., ::-1", b"-1,"],
    "suite": [SUITE.encode(), SUITE.replace("\n", "\r\n").encode("utf-16")],
    "ptx": [PTX.encode()],
}


class Finding(NamedTuple):
    content: bytes
    is_valid: bool  # whether the target must accept it


FINDINGS = {
    # The names of these types resemble those of u8 to u64.
    "npy": [Finding(npy(f"'<U{length}'", (2,), 8 * length), is_valid=True) for length in (1, 2, 4, 8)],
    # With no validation file, the list of validation texts is NULL, to which no offset may be added.
    "labelled": [Finding(b"a\n" * 10 + b"\f" + b"b\n" * 10, is_valid=True)],
}


def write_inputs(target, inputs, prefix):
    """Writes each input to a numbered file in the target's folder, and returns their paths."""
    Path(target).mkdir(exist_ok=True)
    paths = [Path(target, f"{prefix}{k}") for k in range(len(inputs))]
    for path, content in zip(paths, inputs, strict=True):
        path.write_bytes(content)
    return [str(path) for path in paths]


if __name__ == "__main__":
    for name, seeds in SEEDS.items():
        write_inputs(name, seeds, "seed")
        write_inputs(name, [finding.content for finding in FINDINGS.get(name, [])], "finding")
