"""cuda-gdb's commands for threads and blocks, on warpdiff's emulator.

This file is installed as libwarpdiff.so-gdb.py. docs/guide/debugging.md is its manual, and view.hpp
declares the memory that it reads and writes.
"""

import collections
import ctypes
import itertools
import os
import re
import signal
import struct

import gdb

VIEW_VERSION = 1
VIEW_FIELDS = ("version kernel grid block threads thread_count running thread_index block_index "
               "shown_stack_pointer real_registers").split()
THREAD_FIELDS = "identity block_index index state site calls context".split()
REGISTERS = "r15 r14 r13 r12 rbx rbp rip rsp".split()
STATES = ["not started", "ready", "spinning", "at barrier", "at warp op", "ended"]
WARP_SIZE = 32
WORD = 8
CALL_BYTES = 32
LIBRARY_PATH = re.compile(r"/emu/source/cuda/|/include/warpdiff/|^/usr/include/"
                          r"|^/(usr/local|opt)/cuda[^/]*/|/targets/[^/]+/include/")

Thread = collections.namedtuple("Thread", "block index state sites context")


def read(address, layout):
    memory = gdb.selected_inferior().read_memory(address, struct.calcsize(layout))
    return struct.unpack(layout, memory)


def write(address, layout, values):
    gdb.selected_inferior().write_memory(address, struct.pack(layout, *values))


def read_word(address):
    return read(address, "Q")[0]


def read_index(address):
    return read(address, "3I")


def spell(index):
    return "({},{},{})".format(*index)


class View:
    """The launch that the emulator is replaying for the debugger."""

    def __init__(self):
        try:
            self.address = int(gdb.parse_and_eval("(unsigned long)&warpdiff_debugger_view"))
            self.fields = dict(zip(VIEW_FIELDS, read(self.address, f"{len(VIEW_FIELDS)}Q")))
        except gdb.error:
            raise gdb.GdbError("No CUDA kernel is running.") from None
        if self.fields["version"] != VIEW_VERSION:
            raise gdb.GdbError("This extension is not the one for the program's libwarpdiff.so.")
        if not self.fields["kernel"] or not read_word(self.fields["running"]):
            raise gdb.GdbError("No CUDA kernel is running.")

    def address_of(self, field):
        return self.address + VIEW_FIELDS.index(field) * WORD

    def kernel(self):
        return gdb.Value(self.fields["kernel"]).cast(gdb.lookup_type("char").pointer()).string()

    def index(self, field):
        return read_index(self.fields[field])

    def focus(self):
        return self.index("block_index"), self.index("thread_index")

    def threads(self):
        running = read_word(self.fields["running"])
        count = len(THREAD_FIELDS)
        words = read(self.fields["threads"], f"{count * self.fields['thread_count']}Q")
        for start in range(0, len(words), count):
            at = dict(zip(THREAD_FIELDS, words[start:start + count]))
            state = "running" if at["identity"] == running else STATES[read(at["state"], "B")[0]]
            calls = range(*read(at["calls"], "2Q"), CALL_BYTES)
            sites = [read_word(address) for address in (at["site"], *reversed(calls))]
            yield Thread(read_index(at["block_index"]), read_index(at["index"]), state, sites,
                         read_word(at["context"]))

    def rank(self, index):
        width, height, _ = self.index("block")
        return index[0] + width * (index[1] + height * index[2])

    def index_of(self, rank):
        width, height, _ = self.index("block")
        return rank % width, rank // width % height, rank // (width * height)


def is_library_path(path):
    return LIBRARY_PATH.search(path) is not None


def is_in_image(address):
    return (gdb.solib_name(address) or "").startswith("/proc/")


def select_users_frame():
    """Selects the innermost frame of the user's code, above the emulator and the intrinsics."""
    frame = gdb.newest_frame()
    while frame is not None:
        symtab = frame.find_sal().symtab
        if is_in_image(frame.pc()) and symtab and not is_library_path(symtab.fullname()):
            frame.select()
            return
        frame = frame.older()


def places_of(site):
    """The source place of a return address, then the inlined calls that led there."""
    yield gdb.find_pc_line(site - 1)
    block = gdb.block_for_pc(site - 1)
    while block is not None and block.superblock is not None and not block.superblock.is_static:
        # gdb gives an inlined function the place of its call.
        if block.function:
            yield block.function
        block = block.superblock


def users_line(sites):
    """The innermost line of the user's code, given return addresses from the innermost on."""
    for site in sites:
        for place in places_of(site):
            if place.symtab and not is_library_path(place.symtab.fullname()):
                return f"{os.path.basename(place.symtab.filename)}:{place.line}"
    return ""


def send_ending_signal():
    """Makes SIGPROF pending, whose handler restores the real registers when the thread resumes."""
    if gdb.selected_inferior().connection.type == "native":
        process, thread, _ = gdb.selected_thread().ptid
        ctypes.CDLL(None).tgkill(process, thread, int(signal.SIGPROF))
    else:
        # This is only a fallback, since stepping then stops inside the signal's handler.
        gdb.execute("queue-signal SIGPROF")


class Focus:
    """Shows a waiting CUDA thread, by lending its registers to the stopped system thread."""

    def __init__(self):
        self.breakpoints_hit = []
        self.home = None
        self.is_away = False

    def on_stop(self, event):
        self.breakpoints_hit = getattr(event, "breakpoints", [])
        self.home = None
        self.is_away = False
        if is_showing():
            select_users_frame()

    def switch_to(self, view, thread):
        if self.home is None:
            if not is_in_image(gdb.newest_frame().pc()):
                raise gdb.GdbError("The focus can move only while a thread is stopped in a kernel.")
            self.home = [int(gdb.newest_frame().read_register(name)) % 2**64 for name in REGISTERS]
        if not is_showing():
            write(view.address_of("real_registers"), f"{len(REGISTERS)}Q", self.home)
            send_ending_signal()
        registers = self.home
        if thread.state != "running":
            saved = len(REGISTERS) - 1
            registers = [*read(thread.context, f"{saved}Q"), thread.context + saved * WORD]
        for name, value in zip(REGISTERS, registers):
            gdb.newest_frame().select()
            gdb.execute(f"set var ${name} = {value:#x}")
        write(view.address_of("shown_stack_pointer"), "Q", registers[-1:])
        write(view.fields["block_index"], "3I", thread.block)
        write(view.fields["thread_index"], "3I", thread.index)
        self.set_away(thread.state != "running")
        select_users_frame()

    def set_away(self, is_away):
        # Resuming after a change of focus lands on the breakpoint again, which is not a new hit.
        for hit in self.breakpoints_hit:
            if hit.is_valid():
                hit.ignore_count = max(0, hit.ignore_count + is_away - self.is_away)
        self.is_away = is_away


def is_showing():
    try:
        return View().fields["shown_stack_pointer"] != 0
    except gdb.GdbError:
        return False


def on_inferior_call(event):
    # A function call from gdb consumes the pending signal, so send it again.
    if isinstance(event, gdb.InferiorCallPostEvent) and is_showing():
        send_ending_signal()


INDEX = r"\(?\s*(\d+)(?:\s*,\s*(\d+))?(?:\s*,\s*(\d+))?\s*\)?"
COORDINATE = re.compile(rf"\s*(kernel|block|thread|warp|lane)\b\s*(?:{INDEX})?\s*")


def parse_coordinates(text):
    """Gives {"block": (7, 0, 0), "thread": None} for `block 7 thread`."""
    coordinates = {}
    position = 0
    while position < len(text):
        match = COORDINATE.match(text, position)
        if not match:
            raise gdb.GdbError(f"Expected block, thread, warp or lane at `{text[position:]}'.")
        name, *numbers = match.groups()
        coordinates[name] = tuple(int(n or 0) for n in numbers) if numbers[0] else None
        position = match.end()
    return coordinates


def wanted_focus(view, coordinates):
    block, index = view.focus()
    index = coordinates.get("thread") or index
    if coordinates.get("warp") or coordinates.get("lane"):
        warp, lane = divmod(view.rank(index), WARP_SIZE)
        warp = (coordinates.get("warp") or [warp])[0]
        lane = (coordinates.get("lane") or [lane])[0]
        index = view.index_of(warp * WARP_SIZE + lane)
    return coordinates.get("block") or block, index


def describe_focus(view):
    block, index = view.focus()
    warp, lane = divmod(view.rank(index), WARP_SIZE)
    return f"kernel 0, block {spell(block)}, thread {spell(index)}, warp {warp}, lane {lane}"


def find_waiting_thread(view, block, index):
    name = f"block {spell(block)} thread {spell(index)}"
    if any(i >= size for i, size in zip(block + index, view.index("grid") + view.index("block"))):
        raise gdb.GdbError(f"The launch has no {name}.")
    thread = next((t for t in view.threads() if (t.block, t.index) == (block, index)), None)
    if thread is None or thread.state in ("not started", "ended"):
        state = f"has {thread.state}" if thread else "is not in a resident block"
        raise gdb.GdbError(f"The thread {state}. To stop in it, use: cuda break LOCATION {name}")
    return thread


class Cuda(gdb.Command):
    """Show or move the focus, as in cuda-gdb.
Usage: cuda [block [X[,Y[,Z]]]] [thread [X[,Y[,Z]]]] [warp [N]] [lane [N]]"""

    def __init__(self, focus):
        super().__init__("cuda", gdb.COMMAND_RUNNING, prefix=True)
        self.focus = focus

    def invoke(self, argument, from_tty):
        coordinates = parse_coordinates(argument)
        view = View()
        if not any(coordinates.values()):
            print(describe_focus(view))
            return
        self.focus.switch_to(view, find_waiting_thread(view, *wanted_focus(view, coordinates)))
        print(f"[Switching focus to CUDA {describe_focus(view)}]")
        gdb.execute("frame")


class CudaBreak(gdb.Command):
    """Set a breakpoint that stops only a chosen block or thread.
Usage: cuda break LOCATION [block X[,Y[,Z]]] [thread X[,Y[,Z]]]"""

    def __init__(self):
        super().__init__("cuda break", gdb.COMMAND_BREAKPOINTS, gdb.COMPLETE_LOCATION)

    def invoke(self, argument, from_tty):
        match = re.fullmatch(r"(.+?)\s+((?:block|thread)\b.*)", argument)
        coordinates = parse_coordinates(match[2]) if match else {}
        is_complete = coordinates and all(coordinates.values())
        if not is_complete or set(coordinates) - {"block", "thread"}:
            raise gdb.GdbError(self.__doc__.splitlines()[-1])
        condition = " && ".join(f"$_cuda_{name}_is{spell(index)}"
                                for name, index in coordinates.items())
        gdb.Breakpoint(match[1]).condition = condition


class IsAt(gdb.Function):
    """Whether the running CUDA thread's block, or the thread itself, has the index (X, Y, Z)."""

    def __init__(self, name):
        super().__init__(f"_cuda_{name}_is")
        self.field = f"{name}_index"

    def invoke(self, *index):
        try:
            return View().index(self.field) == tuple(int(i) for i in index)
        except gdb.GdbError:
            return False


def print_table(rows):
    widths = [max(len(cell) for cell in column) for column in zip(*rows)]
    for row in rows:
        print("  ".join(cell.ljust(width) for cell, width in zip(row, widths)).rstrip())


def list_threads(view):
    """List the threads of the resident blocks. Neighbours that are at one place share a row."""
    focus = view.focus()

    def place_of(thread):
        has_focus = (thread.block, thread.index) == focus
        sites = [] if thread.state in ("not started", "ended") else thread.sites
        if thread.state == "running":
            sites = [gdb.newest_frame().pc() + 1, *sites[1:]] if has_focus else []
        return has_focus, thread.block, thread.state, sites

    rows = [("", "BlockIdx", "ThreadIdx", "To ThreadIdx", "Count", "State", "Line")]
    for (has_focus, block, state, sites), group in itertools.groupby(view.threads(), place_of):
        threads = list(group)
        rows.append(("*" if has_focus else "", spell(block), spell(threads[0].index),
                     spell(threads[-1].index), str(len(threads)), state, users_line(sites)))
    print_table(rows)


def list_blocks(view):
    """List the resident blocks."""
    focus, _ = view.focus()
    rows = [("", "BlockIdx", "Live threads")]
    for block, threads in itertools.groupby(view.threads(), lambda thread: thread.block):
        live = sum(thread.state != "ended" for thread in threads)
        rows.append(("*" if block == focus else "", spell(block), str(live)))
    print_table(rows)


def list_kernels(view):
    """Show the kernel that is running, and its launch."""
    print_table([("", "Kernel", "GridDim", "BlockDim", "Name"),
                 ("*", "0", spell(view.index("grid")), spell(view.index("block")), view.kernel())])


class InfoCuda(gdb.Command):
    """Show the state of warpdiff's emulator."""

    def __init__(self):
        super().__init__("info cuda", gdb.COMMAND_STATUS, prefix=True)


class Listing(gdb.Command):
    def __init__(self, name, show):
        self.__doc__ = show.__doc__
        super().__init__(f"info cuda {name}", gdb.COMMAND_STATUS)
        self.show = show

    def invoke(self, argument, from_tty):
        self.show(View())


def install():
    focus = Focus()
    gdb.events.stop.connect(focus.on_stop)
    gdb.events.inferior_call.connect(on_inferior_call)
    Cuda(focus)
    CudaBreak()
    IsAt("block")
    IsAt("thread")
    InfoCuda()
    Listing("threads", list_threads)
    Listing("blocks", list_blocks)
    Listing("kernels", list_kernels)
    # The user has loaded this file by hand, so gdb need not warn when it auto-loads it later.
    gdb.execute(f"add-auto-load-safe-path {os.path.realpath(__file__)}")


# cuda-gdb has these commands already, for the GPU.
if not hasattr(gdb, "has_warpdiff") and "cuda" not in gdb.parameter("prompt"):
    gdb.has_warpdiff = True
    install()
