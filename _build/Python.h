/* What the core uses of CPython's stable ABI, which is the same on every 64-bit system and in every
 * version from 3.11. With it Zig needs no headers of Python's, and builds for any system. */
#include <stddef.h>
#include <stdint.h>

#ifdef _WIN32
#define PY_API extern __declspec(dllimport)
#define PyMODINIT_FUNC __declspec(dllexport) PyObject *
#else
#define PY_API extern __attribute__((visibility("default")))
#define PyMODINIT_FUNC __attribute__((visibility("default"))) PyObject *
#endif

typedef ptrdiff_t Py_ssize_t;
typedef struct _typeobject PyTypeObject;

typedef struct {
    Py_ssize_t ob_refcnt;
    PyTypeObject *ob_type;
} PyObject;

typedef struct {
    void *buf;
    PyObject *obj;
    Py_ssize_t len, itemsize;
    int readonly, ndim;
    char *format;
    Py_ssize_t *shape, *strides, *suboffsets;
    void *internal;
} Py_buffer;

typedef struct {
    const char *ml_name;
    PyObject *(*ml_meth)(PyObject *, PyObject *);
    int ml_flags;
    const char *ml_doc;
} PyMethodDef;

typedef struct {
    struct {
        PyObject ob_base;
        PyObject *(*m_init)(void);
        Py_ssize_t m_index;
        PyObject *m_copy;
    } m_base;
    const char *m_name, *m_doc;
    Py_ssize_t m_size;
    PyMethodDef *m_methods;
    void *m_slots, *m_traverse, *m_clear, *m_free;
} PyModuleDef;

#define METH_VARARGS 1
#define METH_O 8
#define PyBUF_SIMPLE 0
#define PyModuleDef_HEAD_INIT {{1, NULL}, NULL, 0, NULL}
#define PyArg_Parse _PyArg_Parse_SizeT
#define PyArg_ParseTuple _PyArg_ParseTuple_SizeT
#define Py_BuildValue _Py_BuildValue_SizeT
#define Py_None (&_Py_NoneStruct)
#define Py_RETURN_NONE return Py_IncRef(Py_None), Py_None
#define Py_CLEAR(object) (Py_DecRef(object), (object) = NULL)
#define PyUnicode_Check(object) (PyType_GetFlags((object)->ob_type) & 1UL << 28)

/* One to a line: setup.py reads the names, to tell Windows that python3.dll has them. */
PY_API PyObject _Py_NoneStruct;
PY_API PyObject *PyExc_ValueError;
PY_API PyTypeObject PyList_Type;
PY_API int _PyArg_Parse_SizeT(PyObject *, const char *, ...);
PY_API int _PyArg_ParseTuple_SizeT(PyObject *, const char *, ...);
PY_API PyObject *_Py_BuildValue_SizeT(const char *, ...);
PY_API PyObject *PyBool_FromLong(long);
PY_API void PyBuffer_Release(Py_buffer *);
PY_API char *PyByteArray_AsString(PyObject *);
PY_API Py_ssize_t PyByteArray_Size(PyObject *);
PY_API char *PyBytes_AsString(PyObject *);
PY_API int PyBytes_AsStringAndSize(PyObject *, char **, Py_ssize_t *);
PY_API PyObject *PyBytes_FromStringAndSize(const char *, Py_ssize_t);
PY_API void *PyCapsule_GetPointer(PyObject *, const char *);
PY_API PyObject *PyCapsule_New(void *, const char *, void (*)(PyObject *));
PY_API PyObject *PyErr_NoMemory(void);
PY_API void PyErr_SetString(PyObject *, const char *);
PY_API PyObject *PyList_GetItem(PyObject *, Py_ssize_t);
PY_API PyObject *PyList_New(Py_ssize_t);
PY_API int PyList_SetItem(PyObject *, Py_ssize_t, PyObject *);
PY_API Py_ssize_t PyList_Size(PyObject *);
PY_API PyObject *PyLong_FromUnsignedLong(unsigned long);
PY_API void *PyMem_Calloc(size_t, size_t);
PY_API void PyMem_Free(void *);
PY_API void *PyMem_Malloc(size_t);
PY_API PyObject *PyModuleDef_Init(PyModuleDef *);
PY_API int PyObject_GetBuffer(PyObject *, Py_buffer *, int);
PY_API unsigned long PyType_GetFlags(PyTypeObject *);
PY_API const char *PyUnicode_AsUTF8AndSize(PyObject *, Py_ssize_t *);
PY_API void Py_DecRef(PyObject *);
PY_API void Py_IncRef(PyObject *);
