/* The Python binding, on the stable ABI. _core.pyi documents it. Whatever the other files take
 * on trust about sizes and ranges is checked here. */
#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "intern.h"

enum { MAX_WIDTH = 1 << 16, MAX_TEXT = 1 << 29, MAX_DEPTH = 1000 };

static PyObject *bad_arguments(void) {
    PyErr_SetString(PyExc_ValueError, "arguments out of range");
    return NULL;
}

/* Converters for "O&". The GIL is held for as long as their pointers are used. */

static int as_bytes(PyObject *object, Bytes *bytes) {
    Py_buffer view;
    if (PyObject_GetBuffer(object, &view, PyBUF_SIMPLE) < 0) return 0;
    /* An empty array may point anywhere, and on Windows that is not aligned. */
    static const int64_t nothing;
    *bytes = (Bytes){view.len ? view.buf : (const void *)&nothing, (size_t)view.len};
    PyBuffer_Release(&view);
    return 1;
}

static int as_strings(PyObject *pair, Strings *strings) {
    Bytes offsets, text;
    if (!PyArg_Parse(pair, "(O&O&)", as_bytes, &offsets, as_bytes, &text)) return 0;
    *strings = (Strings){(const int32_t *)offsets.data, text.data, offsets.size / 4 - 1};
    bool sound = offsets.size >= 4 && text.size <= MAX_TEXT && (uintptr_t)offsets.data % 4 == 0 &&
                 strings->offsets[0] == 0 && (size_t)strings->offsets[strings->count] <= text.size;
    for (size_t at = 0; sound && at < strings->count; at++)
        sound = strings->offsets[at] <= strings->offsets[at + 1];
    return sound || bad_arguments();
}

static int as_column_type(PyObject *tuple, ColumnType *type) {
    unsigned kind, notation, precision, scale;
    int strict;
    if (!PyArg_Parse(tuple, "(IIpII)", &kind, &notation, &strict, &precision, &scale)) return 0;
    *type = (ColumnType){kind, notation, strict, (int)precision, (int)scale};
    return (kind < KINDS && notation < NOTATIONS && precision <= 38 && scale <= 38) ||
           bad_arguments();
}

static bool is_mark(int mark) { return mark == NO_CHARACTER || (mark > ' ' && mark < 0x7F); }

static int as_csv(PyObject *tuple, Csv *csv) {
    int spaced, final;
    if (!PyArg_Parse(tuple, "(O&biipp)", as_bytes, &csv->input, &csv->separator, &csv->quote,
                     &csv->escape, &spaced, &final))
        return 0;
    csv->spaced = spaced;
    csv->final = final;
    bool distinct = csv->separator != csv->quote && csv->separator != csv->escape &&
                    (csv->quote != csv->escape || csv->quote == NO_CHARACTER);
    return (csv->input.size < CSV_MAX_INPUT && distinct && is_mark(csv->quote) &&
            is_mark(csv->escape)) ||
           bad_arguments();
}

static int as_shape(PyObject *tuple, CsvShape *shape) {
    Py_ssize_t cells, least, most;
    int gaps, watch;
    Bytes kinds, names;
    if (!PyArg_Parse(tuple, "(nnnO&O&pp)", &cells, &least, &most, as_bytes, &kinds, as_bytes,
                     &names, &gaps, &watch))
        return 0;
    *shape = (CsvShape){(size_t)cells, (size_t)least, (size_t)most, kinds, names, gaps, watch};
    return 1;
}

/* The memory of a bytearray that the caller keeps a struct of counters in. */
static void *counters(PyObject *bytearray, size_t size) {
    if ((size_t)PyByteArray_Size(bytearray) == size) return PyByteArray_AsString(bytearray);
    return bad_arguments();
}

static PyObject *copied(const void *data, size_t size) {
    return PyBytes_FromStringAndSize(size ? data : "", (Py_ssize_t)size);
}

static PyObject *zeroed(size_t size, uint8_t **data) {
    PyObject *bytes = PyBytes_FromStringAndSize(NULL, (Py_ssize_t)size);
    *data = bytes ? memset(PyBytes_AsString(bytes), 0, size) : NULL;
    return bytes;
}

static PyObject *py_choose_instructions(PyObject *module, PyObject *args) {
    int portable;
    if (!PyArg_ParseTuple(args, "p", &portable)) return NULL;
    choose_instructions(portable);
    return PyBool_FromLong(has_avx2);
}

static PyObject *py_crc32(PyObject *module, PyObject *args) {
    Bytes input;
    unsigned crc;
    if (!PyArg_ParseTuple(args, "O&I", as_bytes, &input, &crc)) return NULL;
    return PyLong_FromUnsignedLong(crc32_update(crc, input));
}

static PyObject *py_explode(PyObject *module, PyObject *args) {
    Bytes input;
    PyObject *output;
    Py_ssize_t bit, at;
    int coded, window_bits;
    if (!PyArg_ParseTuple(args, "O&nYnpi", as_bytes, &input, &bit, &output, &at, &coded,
                          &window_bits))
        return NULL;
    if (bit < 0 || at < 0 || window_bits < 4 || window_bits > 6) return bad_arguments();
    Explosion state = {coded, (unsigned)window_bits, (size_t)bit, (size_t)at};
    ExplodeStatus status = explode(&state, input, (uint8_t *)PyByteArray_AsString(output),
                                   (size_t)PyByteArray_Size(output));
    return Py_BuildValue("inn", status, (Py_ssize_t)state.input_bit, (Py_ssize_t)state.output_at);
}

static PyObject *cell_list(const Csv *csv, const CsvCell *cells, size_t count) {
    PyObject *list = PyList_New((Py_ssize_t)count);
    for (size_t at = 0; list && at < count; at++) {
        Bytes cell = {csv->input.data + cells[at].start, cells[at].size};
        PyObject *item = NULL;
        uint8_t *plain;
        if (is_verbatim(csv, cells[at])) {
            item = copied(cell.data, cell.size);
        } else if ((plain = PyMem_Malloc(cell.size))) {
            item = copied(plain, csv_unescape(csv, cells[at], plain));
            PyMem_Free(plain);
        } else {
            PyErr_NoMemory();
        }
        if (!item || PyList_SetItem(list, (Py_ssize_t)at, item) < 0) Py_CLEAR(list);
    }
    return list;
}

static PyObject *py_split_row(PyObject *module, PyObject *args) {
    Csv csv;
    Py_ssize_t at, room;
    if (!PyArg_ParseTuple(args, "O&nn", as_csv, &csv, &at, &room)) return NULL;
    if ((size_t)at > csv.input.size || (size_t)room > MAX_WIDTH) return bad_arguments();
    CsvCell *cells = PyMem_Malloc((size_t)room * sizeof *cells);
    if (!cells) return PyErr_NoMemory();
    CsvRow row;
    CsvStatus status = csv_row(&csv, (size_t)at, cells, (size_t)room, &row);
    PyObject *list = cell_list(&csv, cells, row.cells < (size_t)room ? row.cells : (size_t)room);
    PyMem_Free(cells);
    return Py_BuildValue("iNnni", status, list, (Py_ssize_t)row.next, (Py_ssize_t)row.line_breaks,
                         row.stray_quote);
}

static PyObject *py_tally(PyObject *module, PyObject *args) {
    Strings strings;
    PyObject *store;
    if (!PyArg_ParseTuple(args, "O&Y", as_strings, &strings, &store)) return NULL;
    TextTally *tally = counters(store, sizeof *tally);
    if (!tally) return NULL;
    text_tally(strings, tally);
    Py_RETURN_NONE;
}

static PyObject *py_recode(PyObject *module, PyObject *args) {
    Strings strings;
    Bytes page;
    int keep_utf8;
    if (!PyArg_ParseTuple(args, "O&O&p", as_strings, &strings, as_bytes, &page, &keep_utf8))
        return NULL;
    if (page.size != sizeof(CodePage)) return bad_arguments();
    size_t offsets_size = (strings.count + 1) * sizeof(int32_t);
    int32_t *offsets = PyMem_Malloc(offsets_size + 3 * (size_t)strings.offsets[strings.count] + 1);
    if (!offsets) return PyErr_NoMemory();
    uint8_t *text = (uint8_t *)offsets + offsets_size;
    text_recode(strings, (const uint8_t(*)[4])page.data, keep_utf8, offsets, text);
    PyObject *result = Py_BuildValue("y#y#", offsets, (Py_ssize_t)offsets_size, text,
                                     (Py_ssize_t)offsets[strings.count]);
    PyMem_Free(offsets);
    return result;
}

static PyObject *py_measure(PyObject *module, PyObject *args) {
    Strings strings;
    ColumnType type;
    Measure found = {0};
    if (!PyArg_ParseTuple(args, "O&O&", as_strings, &strings, as_column_type, &type)) return NULL;
    measure_numbers(strings, &type, &found);
    return Py_BuildValue("LLLLLiii", (long long)found.numbers, (long long)found.misfits,
                         (long long)found.whole_digits, (long long)found.scale,
                         (long long)found.significant_digits, found.marked, found.floating,
                         found.beyond_int64);
}

static PyObject *py_read_values(PyObject *module, PyObject *args) {
    Strings strings;
    ColumnType type;
    uint8_t *values, *fits = NULL;
    if (!PyArg_ParseTuple(args, "O&O&", as_strings, &strings, as_column_type, &type)) return NULL;
    PyObject *first = zeroed(strings.count * value_size(type.kind), &values);
    PyObject *second = first ? zeroed(strings.count, &fits) : NULL;
    if (second) read_values(strings, &type, values, fits);
    return Py_BuildValue("NN", first, second);
}

static PyObject *py_spread(PyObject *module, PyObject *args) {
    Bytes values, fits, indices;
    unsigned kind;
    uint8_t *output, *filled = NULL;
    if (!PyArg_ParseTuple(args, "IO&O&O&", &kind, as_bytes, &values, as_bytes, &fits, as_bytes,
                          &indices))
        return NULL;
    if (kind >= KINDS || values.size != fits.size * value_size(kind) || (uintptr_t)indices.data % 4)
        return bad_arguments();
    size_t rows = indices.size / 4;
    PyObject *first = zeroed((rows + 7) / 8, &filled);
    PyObject *second = first ? zeroed(rows * value_size(kind), &output) : NULL;
    if (second)
        spread_values(kind, values.data, fits, (const int32_t *)indices.data, rows, output, filled);
    return Py_BuildValue("NN", first, second);
}

static PyObject *column_tuple(const Column *column, size_t rows) {
    uint8_t *bitmap;
    PyObject *filled = zeroed((rows + 7) / 8, &bitmap);
    if (!filled) return NULL;
    size_t empty = mark_filled(column->indices, rows, bitmap);
    return Py_BuildValue("Nn(y#y#)", filled, (Py_ssize_t)empty, column->offsets,
                         (Py_ssize_t)(column->distinct + 1) * 4,
                         column->text ? (const char *)column->text : "",
                         (Py_ssize_t)column->offsets[column->distinct]);
}

static bool intern_objects(Table *table, PyObject *list) {
    for (; table->rows < table->capacity; table->rows++) {
        PyObject *item = PyList_GetItem(list, (Py_ssize_t)table->rows);
        if (!item) return false;
        char *data = "";
        Py_ssize_t size = 0;
        if (PyUnicode_Check(item)) {
            if (!(data = (char *)PyUnicode_AsUTF8AndSize(item, &size))) return false;
        } else if (item != Py_None && PyBytes_AsStringAndSize(item, &data, &size) < 0) {
            return false;
        }
        Bytes cell = {(const uint8_t *)data, (size_t)size};
        table->columns->indices[table->rows] = intern(table, table->columns, cell);
    }
    return !table->failed || PyErr_NoMemory();
}

static PyObject *py_intern(PyObject *module, PyObject *args) {
    PyObject *list, *column = NULL;
    Table table;
    uint8_t *memory;
    if (!PyArg_ParseTuple(args, "O!", &PyList_Type, &list)) return NULL;
    size_t rows = (size_t)PyList_Size(list);
    PyObject *indices = zeroed(rows * sizeof(int32_t), &memory);
    if (!indices) return NULL;
    if (!table_open(&table, 1, rows, (int32_t *)memory))
        PyErr_NoMemory();
    else if (intern_objects(&table, list))
        column = column_tuple(table.columns, rows);
    table_close(&table);
    return Py_BuildValue("NN", indices, column);
}

static PyObject *py_keep(PyObject *module, PyObject *args) {
    Strings strings;
    Bytes indices, rows;
    PyObject *column = NULL;
    Table table;
    uint8_t *memory;
    if (!PyArg_ParseTuple(args, "O&O&O&", as_bytes, &indices, as_strings, &strings, as_bytes,
                          &rows))
        return NULL;
    const int32_t *index = (const int32_t *)indices.data, *row = (const int32_t *)rows.data;
    const size_t count = rows.size / 4;
    if ((uintptr_t)index % 4 || (uintptr_t)row % 4) return bad_arguments();
    for (size_t at = 0; at < count; at++)
        if ((size_t)row[at] >= indices.size / 4 || (size_t)index[row[at]] + 1 > strings.count)
            return bad_arguments();
    PyObject *kept = zeroed(count * sizeof(int32_t), &memory);
    if (!kept) return NULL;
    if (table_open(&table, 1, count, (int32_t *)memory) &&
        table_gather(&table, strings, index, row))
        column = column_tuple(table.columns, count);
    else
        PyErr_NoMemory();
    table_close(&table);
    return Py_BuildValue("NN", kept, column);
}

typedef struct {
    Table table;
    Py_buffer indices;
} OwnedTable;

static void free_table(OwnedTable *owned) {
    table_close(&owned->table);
    PyBuffer_Release(&owned->indices);
    PyMem_Free(owned);
}

static void drop_table(PyObject *capsule) { free_table(PyCapsule_GetPointer(capsule, "table")); }

static int as_table(PyObject *capsule, Table **table) {
    return (*table = PyCapsule_GetPointer(capsule, "table")) != NULL;
}

static PyObject *py_new_table(PyObject *module, PyObject *args) {
    Py_ssize_t width;
    PyObject *capsule = NULL;
    OwnedTable *owned = PyMem_Calloc(1, sizeof *owned);
    if (!owned) return PyErr_NoMemory();
    if (PyArg_ParseTuple(args, "nw*", &width, &owned->indices)) {
        bool sound = width >= 1 && width <= MAX_WIDTH && (uintptr_t)owned->indices.buf % 4 == 0;
        size_t capacity = sound ? (size_t)(owned->indices.len / 8 / width) : 0;
        if (!capacity)
            bad_arguments();
        else if (!table_open(&owned->table, (size_t)width, capacity, owned->indices.buf))
            PyErr_NoMemory();
        else
            capsule = PyCapsule_New(owned, "table", drop_table);
    }
    if (!capsule) free_table(owned);
    return capsule;
}

static PyObject *py_read_dbf(PyObject *module, PyObject *args) {
    Table *table;
    Bytes input, layout;
    Py_ssize_t record_size;
    PyObject *store;
    if (!PyArg_ParseTuple(args, "O&O&nO&Y", as_table, &table, as_bytes, &input, &record_size,
                          as_bytes, &layout, &store))
        return NULL;
    const DbfField *fields = (const DbfField *)layout.data;
    if (record_size < 1 || layout.size != table->width * sizeof *fields || (uintptr_t)fields % 4)
        return bad_arguments();
    for (size_t at = 0; at < table->width; at++)
        if ((size_t)fields[at].offset + fields[at].size > (size_t)record_size)
            return bad_arguments();
    DbfLog *log = counters(store, sizeof *log);
    if (!log) return NULL;
    size_t used = dbf_read(table, input, (size_t)record_size, fields, log);
    if (table->failed) return PyErr_NoMemory();
    return Py_BuildValue("ni", (Py_ssize_t)used, !table_room(table));
}

static PyObject *py_read_csv(PyObject *module, PyObject *args) {
    Table *table;
    Csv csv;
    CsvShape shape;
    Py_ssize_t start, stop;
    PyObject *store;
    if (!PyArg_ParseTuple(args, "O&O&nnO&Y", as_table, &table, as_csv, &csv, &start, &stop,
                          as_shape, &shape, &store))
        return NULL;
    if (start < 0 || (size_t)stop > csv.input.size || table->width < 2) return bad_arguments();
    LineLog *log = counters(store, sizeof *log);
    if (!log) return NULL;
    size_t at = (size_t)start;
    CsvStatus status = csv_read(table, &csv, &at, (size_t)stop, &shape, log);
    if (table->failed) return PyErr_NoMemory();
    return Py_BuildValue("ini", status, (Py_ssize_t)at, !table_room(table));
}

static PyObject *py_add_row(PyObject *module, PyObject *args) {
    Table *table;
    PyObject *list;
    if (!PyArg_ParseTuple(args, "O&O!", as_table, &table, &PyList_Type, &list)) return NULL;
    if ((size_t)PyList_Size(list) != table->width || !table_room(table)) return bad_arguments();
    for (size_t at = 0; at < table->width; at++) {
        char *text;
        Py_ssize_t size;
        if (PyBytes_AsStringAndSize(PyList_GetItem(list, (Py_ssize_t)at), &text, &size))
            return NULL;
        if ((size_t)size > MAX_TEXT) return bad_arguments();
        Column *column = &table->columns[at];
        const Bytes cell = {(const uint8_t *)text, (size_t)size};
        column->indices[table->rows] = intern(table, column, cell);
    }
    if (table->failed) return PyErr_NoMemory();
    table->rows++;
    return PyBool_FromLong(!table_room(table));
}

static PyObject *py_read_fixed(PyObject *module, PyObject *args) {
    Table *table;
    Bytes input, layout;
    int utf8;
    PyObject *store;
    if (!PyArg_ParseTuple(args, "O&O&O&pY", as_table, &table, as_bytes, &input, as_bytes, &layout,
                          &utf8, &store))
        return NULL;
    const FixedField *fields = (const FixedField *)layout.data;
    if (input.size > MAX_TEXT || layout.size != table->width * sizeof *fields ||
        (uintptr_t)fields % 4)
        return bad_arguments();
    LineLog *log = counters(store, sizeof *log);
    if (!log) return NULL;
    size_t used = fixed_read(table, input, fields, utf8, log);
    if (table->failed) return PyErr_NoMemory();
    return Py_BuildValue("ni", (Py_ssize_t)used, !table_room(table));
}

static PyObject *py_take(PyObject *module, PyObject *capsule) {
    Table *table;
    if (!as_table(capsule, &table)) return NULL;
    if (table->failed) return PyErr_NoMemory();
    PyObject *list = PyList_New((Py_ssize_t)table->width);
    for (size_t at = 0; list && at < table->width; at++) {
        PyObject *item = column_tuple(&table->columns[at], table->rows);
        if (!item || PyList_SetItem(list, (Py_ssize_t)at, item) < 0) Py_CLEAR(list);
    }
    PyObject *result = Py_BuildValue("nN", (Py_ssize_t)table->rows, list);
    table_clear(table);
    /* The next rows go to the other half of the memory, so that these can be written meanwhile. */
    int32_t *indices = ((OwnedTable *)table)->indices.buf;
    if (table->columns->indices == indices) indices += table->width * table->capacity;
    for (size_t at = 0; at < table->width; at++)
        table->columns[at].indices = indices + at * table->capacity;
    return result;
}

static void drop_json(PyObject *capsule) { json_close(PyCapsule_GetPointer(capsule, "json")); }

static PyObject *py_new_json(PyObject *module, PyObject *args) {
    Py_ssize_t named;
    if (!PyArg_ParseTuple(args, "n", &named)) return NULL;
    JsonRows *rows = json_open((size_t)named);
    if (!rows) return PyErr_NoMemory();
    PyObject *capsule = PyCapsule_New(rows, "json", drop_json);
    if (!capsule) json_close(rows);
    return capsule;
}

static int as_json_rows(PyObject *capsule, JsonRows **rows) {
    if (!(*rows = PyCapsule_GetPointer(capsule, "json"))) return 0;
    return !(*rows)->table.failed || bad_arguments();
}

static PyObject *py_read_json(PyObject *module, PyObject *args) {
    Json json = {0};
    JsonRows *rows = NULL;
    Py_ssize_t at, capacity = 0, label_size = 0;
    int in_array, final, flat = false;
    if (!PyArg_ParseTuple(args, "O&nppi|(O&npz#)", as_bytes, &json.input, &at, &in_array, &final,
                          &json.depth, as_json_rows, &rows, &capacity, &flat, &json.label.data,
                          &label_size))
        return NULL;
    if (json.input.size > MAX_TEXT || (size_t)at > json.input.size || label_size > MAX_TEXT ||
        json.depth < 0 || json.depth > MAX_DEPTH)
        return bad_arguments();
    json.in_array = in_array, json.final = final, json.flat = flat;
    json.label.size = (size_t)label_size;
    if (rows) rows->table.capacity = (size_t)capacity;
    JsonProgress done = {.at = (size_t)at};
    const JsonStatus status = json_read(rows, &json, &done);
    if (status == JSON_NO_MEMORY) return PyErr_NoMemory();
    if (status == JSON_TOO_WIDE) rows->table.failed = true;
    return Py_BuildValue("innn", status, (Py_ssize_t)done.records, (Py_ssize_t)done.at,
                         (Py_ssize_t)done.characters);
}

static PyObject *py_json_size(PyObject *module, PyObject *args) {
    JsonRows *rows;
    if (!PyArg_ParseTuple(args, "O&", as_json_rows, &rows)) return NULL;
    return Py_BuildValue("nni", (Py_ssize_t)rows->table.rows, (Py_ssize_t)rows->table.width,
                         !table_room(&rows->table));
}

static PyObject *json_column(JsonRows *rows, size_t at) {
    const size_t count = rows->table.rows;
    if (!json_fill(rows, at, count)) return PyErr_NoMemory();
    const Column *names = rows->names.columns, *column = &rows->table.columns[at];
    const JsonColumn *state = &rows->columns[at];
    Bytes name = {0};
    if (state->key != EMPTY_CELL)
        name = string_at((Strings){names->offsets, names->text, 0}, (size_t)state->key);
    return Py_BuildValue("NiNN", copied(name.data, name.size), state->kinds,
                         copied(column->indices, count * sizeof(int32_t)),
                         column_tuple(column, count));
}

static PyObject *py_take_json(PyObject *module, PyObject *args) {
    JsonRows *rows;
    if (!PyArg_ParseTuple(args, "O&", as_json_rows, &rows)) return NULL;
    PyObject *list = PyList_New((Py_ssize_t)rows->table.width);
    for (size_t at = 0; list && at < rows->table.width; at++) {
        PyObject *item = json_column(rows, at);
        if (!item || PyList_SetItem(list, (Py_ssize_t)at, item) < 0) Py_CLEAR(list);
    }
    json_clear(rows);
    return list;
}

#define FUNCTION(name, flags)                                                                      \
    { #name, py_##name, flags, NULL }

static PyMethodDef functions[] = {
    FUNCTION(crc32, METH_VARARGS),
    FUNCTION(explode, METH_VARARGS),
    FUNCTION(new_table, METH_VARARGS),
    FUNCTION(read_dbf, METH_VARARGS),
    FUNCTION(read_csv, METH_VARARGS),
    FUNCTION(add_row, METH_VARARGS),
    FUNCTION(take, METH_O),
    FUNCTION(intern, METH_VARARGS),
    FUNCTION(keep, METH_VARARGS),
    FUNCTION(split_row, METH_VARARGS),
    FUNCTION(tally, METH_VARARGS),
    FUNCTION(recode, METH_VARARGS),
    FUNCTION(measure, METH_VARARGS),
    FUNCTION(read_values, METH_VARARGS),
    FUNCTION(spread, METH_VARARGS),
    FUNCTION(read_fixed, METH_VARARGS),
    FUNCTION(new_json, METH_VARARGS),
    FUNCTION(read_json, METH_VARARGS),
    FUNCTION(json_size, METH_VARARGS),
    FUNCTION(take_json, METH_VARARGS),
    FUNCTION(choose_instructions, METH_VARARGS),
    {NULL, NULL, 0, NULL},
};

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "_core", .m_methods = functions};

PyMODINIT_FUNC PyInit__core(void) {
    choose_instructions(false);
    crc32_init();
    explode_init();
    return PyModuleDef_Init(&definition);
}
