# Checks that cost a release build nothing.

cdef extern from "checks.h" nogil:
    # Set by meson's -Dchecks=true. The C compiler drops what follows `if DEBUG` otherwise.
    const bint DEBUG "CYBOOST_DEBUG"

    # Fails the compilation unless the constant expression holds.
    void static_assert "cyboost_static_assert"(bint condition)

    # The bytes from the field `left` of a struct to its field `right`, as a constant expression.
    size_t left_to_right "cyboost_left_to_right"(const void* node)

    # In a debug build under AddressSanitizer, makes any access to these bytes an error.
    void poison "cyboost_poison"(const void* start, size_t size)
