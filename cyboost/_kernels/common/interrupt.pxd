# Lets Ctrl-C, or an error in another thread, stop a kernel that has released the GIL.
#
# The kernel reports its work as it goes. Every few milliseconds' worth, the check takes the GIL
# and calls a Python checkpoint, which may raise. Work is counted, so that no clock is read.

from cpython.exc cimport PyErr_CheckSignals
from cpython.object cimport PyObject

cdef enum:
    WORK_PER_CHECK = 1 << 23  # in cells of X visited


cdef struct InterruptCheck:
    PyObject* checkpoint  # borrowed
    Py_ssize_t work  # since the last check


cdef inline InterruptCheck new_interrupt_check(object checkpoint) noexcept:
    """The caller keeps `checkpoint` alive. With None, only signals are handled."""
    return InterruptCheck(<PyObject*>checkpoint, 0)


cdef inline int check_interrupt(InterruptCheck* interrupt, Py_ssize_t work) except -1 nogil:
    """Add to the work done, and call the checkpoint if it is due."""
    interrupt.work += work
    if interrupt.work >= WORK_PER_CHECK:
        interrupt.work = 0
        return call_checkpoint(interrupt.checkpoint)
    return 0


cdef inline int call_checkpoint(PyObject* checkpoint) except -1 with gil:
    if <object>checkpoint is None:
        return PyErr_CheckSignals()
    (<object>checkpoint)()
    return 0
