"""Calls MuJoCo by address so that a fatal error comes back, where it would end the process.

MuJoCo reports one to a handler that must not return. So, as in its own bindings, a handler for
this thread alone jumps back to the call. Numba has no `setjmp`, which is why this is LLVM's IR.
"""

import ctypes
from typing import Any

from llvmlite import binding

from envloom.suites._mujoco.loading import import_mujoco, mujoco_library

MESSAGE_BYTES = 512

_library = mujoco_library()
_process = ctypes.CDLL(None)


def address_of(name: str, library: ctypes.CDLL = _library) -> int:
    return ctypes.cast(library[name], ctypes.c_void_p).value or 0


def _pointer(name: str, library: ctypes.CDLL = _library) -> str:
    return f"inttoptr (i64 {address_of(name, library)} to ptr)"


if hasattr(_library, "_mjPRIVATE_setTlsLogHandler"):
    # This handler gets warnings too. A message begins with its level, its topic and its text.
    _INSTALL = f"%before = call ptr {_pointer('_mjPRIVATE_setTlsLogHandler')}(ptr @handle)"
    _RESTORE = f"call ptr {_pointer('_mjPRIVATE_setTlsLogHandler')}(ptr %before)"
    _HANDLE = f"""
      %level = load i32, ptr %message
      %is_error = icmp eq i32 %level, {int(import_mujoco().mjtLogLevel.mjLOG_ERROR)}
      br i1 %is_error, label %error, label %other
    other:
      %usual = call ptr {_pointer("_mjPRIVATE_getGlobalLogHandler")}()
      call void %usual(ptr %message)
      ret void
    error:
      %text = getelementptr i8, ptr %message, i64 8"""
else:  # as in MuJoCo 3.3
    _INSTALL = f"""%before = call ptr {_pointer("_mjPRIVATE__get_tls_error_fn")}()
      call void {_pointer("_mjPRIVATE__set_tls_error_fn")}(ptr @handle)"""
    _RESTORE = f"call void {_pointer('_mjPRIVATE__set_tls_error_fn')}(ptr %before)"
    _HANDLE = "%text = getelementptr i8, ptr %message, i64 0"

_key = ctypes.PYFUNCTYPE(ctypes.c_int64)(("PyThread_tss_alloc", ctypes.pythonapi))()
ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.c_int64)(("PyThread_tss_create", ctypes.pythonapi))(_key)

# A thread's frame holds where the message goes, and 16 bytes on its `jmp_buf`. The profiler's
# clock is stopped by whichever thread finds it running, and that thread starts it again.
_CODE = f"""
define void @handle(ptr %message) {{
  {_HANDLE}
  %frame = call ptr {_pointer("PyThread_tss_get", ctypes.pythonapi)}(i64 {_key})
  %out = load ptr, ptr %frame
  call ptr {_pointer("strncpy", _process)}(ptr %out, ptr %text, i64 {MESSAGE_BYTES})
  %jump = getelementptr i8, ptr %frame, i64 16
  call void {_pointer("_longjmp", _process)}(ptr %jump, i32 1)
  unreachable
}}

define i64 @guarded(ptr %function, i64 %times, ptr %model, ptr %data, i64 %a, i64 %b, ptr %out) {{
begin:
  %frame = alloca [1024 x i8], align 16
  store ptr %out, ptr %frame
  %jump = getelementptr i8, ptr %frame, i64 16
  call i32 {_pointer("PyThread_tss_set", ctypes.pythonapi)}(i64 {_key}, ptr %frame)
  {_INSTALL}
  %seen = load volatile i64, ptr {_pointer("mjcb_time")}
  %is_running = icmp ne i64 %seen, 0
  br i1 %is_running, label %stop_clock, label %mark
stop_clock:
  %taken = atomicrmw xchg ptr {_pointer("mjcb_time")}, i64 0 monotonic
  br label %mark
mark:
  %clock = phi i64 [0, %begin], [%taken, %stop_clock]
  %jumped = call i32 {_pointer("_setjmp", _process)}(ptr %jump) returns_twice
  %has_failed = icmp ne i32 %jumped, 0
  br i1 %has_failed, label %end, label %test
test:
  %done = phi i64 [0, %mark], [%next, %work]
  %has_more = icmp slt i64 %done, %times
  br i1 %has_more, label %work, label %end
work:
  call void %function(ptr %model, ptr %data, i64 %a, i64 %b)
  %next = add i64 %done, 1
  br label %test
end:
  %succeeded = phi i64 [0, %mark], [1, %test]
  {_RESTORE}
  %was_running = icmp ne i64 %clock, 0
  br i1 %was_running, label %start_clock, label %leave
start_clock:
  store volatile i64 %clock, ptr {_pointer("mjcb_time")}
  br label %leave
leave:
  ret i64 %succeeded
}}
"""


def _compiled() -> Any:
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    machine = binding.Target.from_default_triple().create_target_machine(jit=True)
    engine = binding.create_mcjit_compiler(binding.parse_assembly(_CODE), machine)
    engine.finalize_object()
    address = engine.get_function_address("guarded")
    engine.detach()  # a thread may be inside its code until the process ends
    return ctypes.CFUNCTYPE(*[ctypes.c_int64] * 8)(address)


guarded = _compiled()
"""Calls `function(model, data, a, b)` so many times. After an error it gives 0, and fills `out`."""
