# cython: language_level=3
"""Checks buffers, releases the GIL and calls the C++ runner."""

from cpython.buffer cimport PyBUF_C_CONTIGUOUS, PyBUF_FORMAT, PyBuffer_Release, PyObject_GetBuffer
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memset
from libcpp.vector cimport vector

import os


cdef extern from "kernel.h" namespace "pyconv":
    cdef enum class Element:
        kUint8, kUint16, kInt32, kInt64, kFloat32, kFloat64

    cdef struct Source:
        const void* data
        Element element

    cdef struct Controls:
        Source sources[3]
        const int64_t* samples
        int64_t step
        uint64_t seed
        double learning_rate, loss_scale, share
        int64_t first_sample

    cdef struct Kernel:
        const char* name
        const char* fields

    cdef struct InstructionSet:
        const char* name
        int lanes
        const Kernel* const* families


cdef extern from "cpu.h" namespace "pyconv":
    vector[const InstructionSet*] supported_instruction_sets() except +


cdef extern from "parallel.h" namespace "pyconv":
    int native_openmp_threads "pyconv::openmp_threads"()
    vector[int] native_bound_processors "pyconv::bound_processors"() except +
    void survive_forks()


cdef extern from "program.h" namespace "pyconv":
    cdef struct Binding:
        int64_t slot, space, offset, per_image, per_row, per_part

    cdef struct Job:
        int64_t setup_begin, call_begin, call_end, image_begin, image_end, chunk, band
        int64_t row_begin, row_end, channel_begin, channel_end, part

    cdef struct Memory:
        float* arena
        float* threads
        double* seconds

    cdef cppclass NativeProgram "pyconv::Program":
        NativeProgram(int64_t local_floats) except +
        void add_call(const Kernel*, vector[int64_t], vector[Binding]) except +
        void add_stage(const vector[Job]&, bint) except +
        int64_t calls()
        int64_t stages()
        int64_t thread_floats()
        void run(int64_t, int64_t, int, const Memory&, const Controls&) except + nogil


cdef vector[const InstructionSet*] supported = supported_instruction_sets()
cdef const InstructionSet* current = supported[0]


def instruction_sets():
    """The instruction sets that this processor runs, best first."""
    return [supported[index].name.decode() for index in range(supported.size())]


def instruction_set():
    """The instruction set of programs made from now on."""
    return current.name.decode()


cdef const InstructionSet* set_named(str name) except NULL:
    names = instruction_sets()
    if name not in names:
        raise ValueError(
            f"This processor cannot run the instruction set {name!r}. "
            f"Choose one of {', '.join(names)}, or leave PYCONV_ISA unset."
        )
    return supported[names.index(name)]


def use_instruction_set(str name):
    global current
    current = set_named(name)


def lanes(str name):
    """How many floats a vector of that instruction set holds."""
    return set_named(name).lanes


cdef const Kernel* kernel_named(const InstructionSet* kernels, str name) except NULL:
    cdef bytes wanted = name.encode()
    cdef const Kernel* const* family = kernels.families
    cdef const Kernel* kernel
    while family[0] != NULL:
        kernel = family[0]
        while kernel.name != NULL:
            if wanted == kernel.name:
                return kernel
            kernel += 1
        family += 1
    raise KeyError(f"no kernel is named {name!r}")


def kernel_fields(str name):
    """The C++ declarations of a kernel's arguments."""
    return kernel_named(current, name).fields.decode()


def openmp_threads():
    """How many threads OpenMP's own settings allow the calling thread."""
    return native_openmp_threads()


def bound_processors():
    """The processors that OMP_PROC_BIND spreads threads over; none if it is not set."""
    return native_bound_processors()


cdef class LockSet:
    """Holds several locks, taken in their order. Native, so Ctrl-C cannot strike between two."""

    cdef tuple locks

    def __init__(self, locks):
        self.locks = tuple(locks)

    def __enter__(self):
        cdef Py_ssize_t held = 0
        try:
            for lock in self.locks:
                lock.acquire()
                held += 1
        except BaseException:
            for lock in self.locks[:held]:
                lock.release()
            raise

    def __exit__(self, kind, error, trace):
        for lock in self.locks:
            lock.release()


cdef Element element_of(Py_buffer* view) except *:
    cdef char code = view.format[0]
    if view.format[1] == 0:
        if code == b"B":
            return Element.kUint8
        if code == b"H":
            return Element.kUint16
        if code in b"ilq":
            return Element.kInt32 if view.itemsize == 4 else Element.kInt64
        if code in b"fd":
            return Element.kFloat32 if view.itemsize == 4 else Element.kFloat64
    raise TypeError(f"the kernels cannot read an array of format {view.format.decode()!r}")


cdef enum:
    IMAGES, TARGETS, WEIGHTS, SAMPLES, SECONDS, VIEWS


cdef class Workspace:
    """The memory that programs run in: one arena, and an area for each thread."""

    cdef float[::1] arena
    cdef float[::1] threads

    def __init__(self, float[::1] arena not None, float[::1] threads not None):
        self.arena = arena
        self.threads = threads


cdef class Program:
    """Stages of kernel calls over a batch of a fixed size. Run it from one thread at a time.

    `source_sizes` gives the elements in one sample of the images, the targets and the sample
    weights; those that are 0 or left out are not read.
    Arguments hold addresses, so the caller keeps the arrays behind them alive.
    """

    cdef NativeProgram* program
    cdef const InstructionSet* kernels
    cdef int64_t batch, arena_floats
    cdef int64_t source_sizes[3]

    def __cinit__(
        self, str instruction_set, int64_t batch, source_sizes, int64_t arena_floats,
        int64_t local_floats
    ):
        self.kernels = set_named(instruction_set)
        self.batch = batch
        self.source_sizes = (*source_sizes, 0, 0)[:3]
        self.arena_floats = arena_floats
        self.program = new NativeProgram(local_floats)

    def __dealloc__(self):
        del self.program

    def add_call(self, str kernel, vector[int64_t] arguments, bindings):
        cdef vector[Binding] native
        for slot, space, offset, per_image, per_row, per_part in bindings:
            if not 0 <= slot < arguments.size():
                raise IndexError(f"{kernel} has no argument {slot}")
            native.push_back(Binding(slot, space, offset, per_image, per_row, per_part))
        self.program.add_call(kernel_named(self.kernels, kernel), arguments, native)

    def add_stage(self, jobs, bint chained):
        cdef vector[Job] native
        for setup, first, last, image_begin, image_end, chunk, band, rows, channels, part in jobs:
            if not 0 <= image_begin < image_end <= self.batch:
                raise IndexError(f"images {image_begin} to {image_end} are not in the batch")
            native.push_back(Job(
                setup, first, last, image_begin, image_end, chunk, band,
                rows[0], rows[1], channels[0], channels[1], part,
            ))
        self.program.add_stage(native, chained)

    @property
    def thread_floats(self):
        return self.program.thread_floats()

    def run(
        self, Workspace workspace not None, int64_t begin, int64_t end, int threads,
        images=None, targets=None, samples=None, weights=None, int64_t step=1, uint64_t seed=0,
        double learning_rate=0, double loss_scale=1, double share=1, int64_t first_sample=0,
        seconds=None,
    ):
        """Runs stages [begin, end) on the given samples of the sources, or on their first ones."""
        cdef Py_buffer views[VIEWS]
        cdef Controls controls
        cdef Memory memory
        cdef int index
        if not 0 <= begin <= end <= self.program.stages() or threads < 1:
            raise ValueError(f"cannot run stages {begin} to {end} on {threads} threads")
        if (
            workspace.arena.shape[0] < self.arena_floats
            or workspace.threads.shape[0] < threads * self.program.thread_floats()
        ):
            raise ValueError("the workspace is too small for this program")
        memset(views, 0, sizeof(views))
        try:
            for index, array in enumerate((images, targets, weights, samples, seconds)):
                if array is not None:
                    PyObject_GetBuffer(array, &views[index], PyBUF_C_CONTIGUOUS | PyBUF_FORMAT)
            self.bind_sources(views, &controls)
            if seconds is not None and (
                element_of(&views[SECONDS]) != Element.kFloat64
                or views[SECONDS].len < 8 * threads * self.program.calls()
            ):
                raise ValueError("seconds must hold a float64 for each thread and call")
            controls.step, controls.seed, controls.share = step, seed, share
            controls.first_sample = first_sample
            controls.learning_rate, controls.loss_scale = learning_rate, loss_scale
            memory.arena, memory.threads = &workspace.arena[0], &workspace.threads[0]
            memory.seconds = <double*>views[SECONDS].buf
            with nogil:
                self.program.run(begin, end, threads, memory, controls)
        finally:
            for index in range(VIEWS):
                PyBuffer_Release(&views[index])

    cdef bind_sources(self, Py_buffer* views, Controls* controls):
        cdef int64_t needed = self.batch, index, size
        controls.samples = <const int64_t*>views[SAMPLES].buf
        if controls.samples != NULL:
            if (
                element_of(&views[SAMPLES]) != Element.kInt64
                or views[SAMPLES].len != 8 * self.batch
            ):
                raise ValueError(f"samples must be {self.batch} int64 indices")
            needed = 0
            for index in range(self.batch):
                if not 0 <= controls.samples[index] < 1 << 62:
                    raise IndexError(f"sample {controls.samples[index]} does not exist")
                needed = max(needed, controls.samples[index] + 1)
        for index in range(3):
            size = self.source_sizes[index]
            if size == 0:
                continue
            view = &views[index]
            if view.buf == NULL or view.len // view.itemsize // size < needed:
                raise IndexError(f"an array holds fewer than {needed} samples of {size} values")
            controls.sources[index] = Source(view.buf, element_of(view))


survive_forks()
if os.environ.get("PYCONV_ISA"):
    use_instruction_set(os.environ["PYCONV_ISA"])
