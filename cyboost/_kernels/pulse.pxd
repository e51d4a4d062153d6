# Lets a long kernel be interrupted: every few milliseconds of work it calls Workers.checkpoint.

from cpython.object cimport PyObject

cdef enum:
    WORK_PER_BEAT = 1 << 23  # in cells of X visited


cdef struct Pulse:
    PyObject* checkpoint  # borrowed
    Py_ssize_t work


cdef inline Pulse start_pulse(object checkpoint) noexcept:
    return Pulse(<PyObject*>checkpoint, 0)


cdef inline int beat(Pulse* pulse, Py_ssize_t work) except -1 nogil:
    pulse.work += work
    if pulse.work >= WORK_PER_BEAT:
        pulse.work = 0
        with gil:
            (<object>pulse.checkpoint)()
    return 0
