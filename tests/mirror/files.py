import io
import zipfile


def csv(rows, header="id,state,cpf", start=0):
    width = header.count(",")
    lines = [f"{number}" + f",v{number}" * width for number in range(start, start + rows)]
    return "\n".join([header, *lines, ""]).encode()


def zipped(**members):
    """Each member is named `<keyword>.csv`."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, body in members.items():
            archive.writestr(zipfile.ZipInfo(f"{name}.csv"), body)
    return buffer.getvalue()


PHP_ERROR = (
    b"<br />\n<b>Fatal error</b>:  Allowed memory size of 134217728 bytes exhausted in "
    b"<b>/var/www/export.php</b> on line <b>41</b><br />\n"
)


def codes(report, level="doubt"):
    """Of a job's findings and its files'."""
    findings = [*report.findings, *(each for file in report.files for each in file.findings)]
    return sorted({each.code for each in findings if each.level == level})
