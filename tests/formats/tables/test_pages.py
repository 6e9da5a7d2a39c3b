"""The table is found among whatever people put around it, or the file is held."""

import pytest

from ingest.core.errors import FormatError

HEADER, ROWS = "uf;cases\n", "PA;12\nTO;5\nGO;40\n"
COLUMNS = {"uf": ["PA", "TO", "GO"], "cases": ["12", "5", "40"]}


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("Cases of malaria;North\n" + HEADER + ROWS, "titles"),
        ("Malaria;Printed on 3/4/2024\n" + HEADER + ROWS, "titles"),
        (HEADER + "code;(n)\n" + ROWS, "units"),
        (HEADER + ";-\n" + ROWS, "units"),
        (HEADER + "SG_UF;NU_CASES\n" + ROWS, "units"),
        (HEADER + "State of residence;Confirmed cases\n" + ROWS, "units"),
        (HEADER + ROWS + "Total;57\n", "total"),
        (HEADER + ROWS + "TOTAL NORTE;57\n", "total"),
        (HEADER + ROWS + ";57\n", "total"),
        (HEADER + ROWS + "** Total **;57\n", "total"),
        (HEADER + ROWS + "T O T A L;57\n", "total"),
        (HEADER + ROWS + "Somatório;57\n", "total"),
        (HEADER + ROWS + "Total;57\nMínimo;5\nMáximo;40\n", "total"),
        (HEADER + ROWS + "Média;19\n", "total"),
        (HEADER + ROWS + "3 rows selected.\n", "footer"),
        (HEADER + "---;-----\n" + ROWS, "units"),
        (HEADER + ROWS + "Total;57\nMédia;19\n", "total"),
        (HEADER + "Brasil;57\n" + ROWS, "total"),
        (HEADER + "PA;12\nTO;5\nSubtotal;17\nGO;40\nSubtotal;40\nTotal;57\n", "total"),
        ("Período:2024\n" + HEADER + ROWS + "Total;19\n", "total"),
        (HEADER + ROWS + "\nLegend\nPA;Pará\nTO;Tocantins\n", "footer"),
        (HEADER + ROWS + "Fonte: SIM; 2024\n", "footer"),
        (HEADER + ROWS + "Gerado em;03/04/2024\n", "footer"),
        (HEADER + ROWS + "Fonte: SIM\n" + "A long note, about the data.\n" * 900, "footer"),
        (HEADER + "PA;12\nTO;5\ncases;uf\n40;GO\n", "header-again"),
        ("A b\n" + HEADER + "PA;12\nTO;5\nPage 1\nA b\n" + HEADER + "GO;40\n", "header-again"),
    ],
)
def test_what_is_not_a_row_is_left_out_with_a_note(convert, small_groups, text, code):
    result = convert(text)
    assert (result.columns, result.doubts) == (COLUMNS, [])
    assert code in [finding.code for finding in result.findings]


@pytest.mark.parametrize(
    ("header", "names"),
    [
        ("uf;cases;\n;2023;2024\n", ["uf", "cases 2023", "cases 2024"]),
        ("uf;cases;cases\nuf;men;women\n", ["uf", "cases men", "cases women"]),
        ("uf;Year\nuf;2023;2024\n", ["uf", "Year 2023", "Year 2024"]),
        ("uf;week;\n;1;2\n", ["uf", "week 1", "week 2"]),
        ("uf;2023;2024\n", ["uf", "2023", "2024"]),
        ("uf;1;2\n", ["uf", "1", "2"]),
    ],
)
def test_a_header_may_have_several_lines_and_numbers(convert, header, names):
    result = convert(header + "PA;12;3\nTO;5;8\nGO;40;1\n")
    assert (list(result.columns), result.facts.rows, result.doubts) == (names, 3, [])


@pytest.mark.parametrize(
    ("rows", "count"),
    [
        ("Shell;12\nAle;5\nTotal;9\n", 3),
        ("Shell;12\nAle;5\nTotal;30\n", 3),
        ("Total Ltda;12\nAle;5\nShell;9\nFonte: ANP\n", 3),
        ("Fonte: Lindoia;12\nAle;5\nObs: Shell;9\n", 3),
        ("Shell;12\nPágina 1;5\nAle;9\n", 3),
        ("Shell;12\nAle;5\n\nVibra;2020\nRaízen;4\n", 4),
        ("Shell;12\nAle;5\nPosto Bom Jesus do Alto do Vale Ltda.;\n", 3),
        ("Chile;12\nPeru;5\nBrasil;30\n", 3),
        ("Shell;sem dados\nAle;5\nRaízen;9\nVibra;1\n", 4),
        ("Shell;12\nAle;5\nPosto do Vale\n", 3),
        ("Shell;12\nPosto do Vale\nAle;5\n", 3),
        ("Shell;12\nAle;5\n\nVibra;3\nRaízen;4\n", 4),
    ],
)
def test_a_row_that_only_looks_odd_is_data(convert, rows, count):
    result = convert("firm;sales\n" + rows)
    assert (len(list(filter(None, result.columns["firm"]))), result.doubts) == (count, [])


def test_a_total_is_checked_over_all_row_groups(convert, small_groups):
    rows = "".join(f"town {at};{at},5\n" for at in range(1000))
    text = f"town;rate\n{rows}Total;500.000,0\n"
    assert convert(text, types="infer").columns["rate"] == [at + 0.5 for at in range(1000)]
    assert convert(text, keep_footer=True).facts.rows == 1001


@pytest.mark.parametrize("again", ["town;Name", '\ufeff"NAME";"Town"', " name ; town"])
def test_a_header_far_into_a_table_of_words_is_noticed(convert, again):
    rows = "Ana;Tefé\n" * 300
    other = "Tefé;Ana\n" * 300 if again.startswith("town") else rows
    result = convert(f"name;town\n{rows}{again}\n{other}")
    assert result.columns == {"name": ["Ana"] * 600, "town": ["Tefé"] * 600}


def test_a_file_with_no_header_loses_no_row(convert):
    result = convert(ROWS)
    assert (list(result.columns.values()), result.doubts) == (list(COLUMNS.values()), [])


@pytest.mark.parametrize(
    ("text", "code", "words"),
    [
        (HEADER + ROWS + "\nuf;deaths\n" + ROWS, "other-table", "--header-row 6"),
        (HEADER + ROWS + "uf;deaths\n" + ROWS * 99, "other-table", "line 5"),
        (HEADER + ROWS + "\ntown;a;b;c;d\n" + "Tefé;1;2;3;4\n" * 50, "other-table", "line 6"),
        (HEADER + ROWS * 99 + "Fonte: SIM\n\nDeaths\ntown;n\nTefé;3\n", "other-table", "line 302"),
        ("Men\n" + HEADER + ROWS + "\nWomen\n" + HEADER + ROWS, "other-table", "line 8"),
        ("name;town\nAna;Tefé\nBia;Natal\n\nschool;kind\nSol;Rural\n", "other-table", "line 5"),
        ("town;n\nNatal;many\nTefé;5\nCoari;8\nBelém;1\n", "header", "--header-row 1"),
        ("Men\ntown;n\nTefé;1\nCoari;2\nWomen\ntown;n\nTefé;4\n", "other-table", "line 6"),
        ("Ana;Tefé;AM\nBia;Natal;RN\nCaio;Belém;PA\nDavi;Feijó;AC\n", "header", "--no-header"),
        ("Natal;3\nTefé;5\nCoari;8\n", "header", "--no-header"),
        ("name;age\n1;Ana;30\n2;Bia;41\n", "header", "--header-row"),
    ],
)
def test_a_page_that_reads_two_ways_is_a_doubt(convert, small_groups, text, code, words):
    result = convert(text)
    assert result.doubts == [code]
    assert words in result.warnings


def test_the_option_that_a_doubt_names_reads_the_other_table(convert):
    result = convert("a;b\nx;1\ny;2\n\n" + HEADER + ROWS, header_row=5)
    assert (result.columns, result.doubts) == (COLUMNS, [])


def test_findings_quote_no_cell_when_columns_are_dropped(convert):
    text = "Made for 111\nuf;cpf;n\n;cpf_111;n_111\nPA;111;1\nTO;222;2\nTotal;;3\nFonte: 111\n"
    result = convert(text, drop_columns=["cpf"])
    assert result.columns == {"uf": ["PA", "TO"], "n": ["1", "2"]}
    assert "111" not in result.warnings
    with pytest.raises(FormatError, match="dropped values"):
        convert("uf;cpf\nPA;111\nTO;222;3;4\nGO;333\n", drop_columns=["cpf"])


@pytest.mark.parametrize("keep_footer", [False, True])
def test_a_dropped_column_is_followed_to_its_new_place(convert, keep_footer):
    text = "n;cpf\n1;111\n2;222\ncpf;n\n333;3\n"
    result = convert(text, drop_columns=["cpf"], keep_footer=keep_footer)
    assert result.columns == {"n": ["1", "2", "3"]}


def test_the_lines_of_a_header_may_widen(convert):
    result = convert(
        '"Tabela 200 - População residente"\n"Variável - População residente (Pessoas)"\n'
        '"Cód.";"Município";"Ano"\n"Cód.";"Município";"2010";"2022"\n'
        '"1400100";"Boa Vista (RR)";"284313";"413486"\n"1400175";"Cantá (RR)";"13902";"18682"\n'
        '"Fonte: IBGE - Censo Demográfico"\n'
    )
    assert (result.facts.rows, result.doubts) == (2, [])
    assert list(result.columns)[2:] == ["Ano 2010", "Ano 2022"]


@pytest.mark.parametrize("negative", ["(100)", "\u2212100"])
def test_a_total_counts_amounts_below_zero(convert, negative):
    result = convert(f"conta;saldo\nCaixa;731\nPerdas;{negative}\nBancos;52\nSoma;683\n")
    assert (result.facts.rows, result.doubts) == (3, [])


@pytest.mark.parametrize(
    "text",
    [
        HEADER + ROWS + "municipio;leitos\nBelém;300\nPalmas;90\n",
        "uf;cases;;ano;deaths\nPA;12;;2021;3\nTO;5;;2022;4\nGO;40;;;\n",
    ],
)
def test_a_second_table_with_usual_names_is_a_doubt(convert, text):
    assert convert(text).doubts == ["other-table"]


def test_a_row_of_one_cell_is_not_moved_to_another_column(convert):
    result = convert(HEADER + ROWS * 40 + "77\n" + ROWS)
    assert "77" not in result.columns["cases"]


@pytest.mark.parametrize(
    ("line", "is_cut"),
    [
        ("Exported data exceeded the allowed volume. Some data may have been omitted.", True),
        ("Resultado truncado em 3 linhas.", True),
        ("Consulta limitada a 3 registros.", True),
        ("Exibindo 3 de 1.500 registros", True),
        ("Showing 1 to 3 of 1,500 entries", True),
        ("Página 1 de 12", True),
        ("(1500 rows)", True),
        ("(3 rows)", False),
        ("Página 2 de 2", False),
        ("Showing 1 to 3 of 3 entries", False),
        ("Nota: valores truncados na segunda casa decimal.", False),
        ("Fonte: Anuário, página 3 de 120.", False),
    ],
)
def test_a_note_may_say_that_rows_are_missing(convert, line, is_cut):
    result = convert(f"{HEADER}{ROWS}{line}\n")
    assert (result.columns, result.doubts) == (COLUMNS, ["one-page"] * is_cut)


def test_a_title_may_say_that_rows_are_missing(convert):
    assert convert(f"Exibindo os primeiros 3 registros\n{HEADER}{ROWS}").doubts == ["one-page"]


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("poor;border\n;N\n;N\nN;S\nN;N\nN;S\n", 5),
        ("code;remark\n11;Unknown\n12;Merged\n;\n;\n;Once Vila Nova\n;Once Jamari\n", 4),
    ],
)
def test_rows_with_one_value_at_either_end_are_data(convert, text, rows):
    result = convert(text)
    assert (result.facts.rows, result.doubts) == (rows, [])


def test_answers_that_repeat_do_not_join_a_header_of_two_lines(convert):
    header = "id,seen,which films,,\n,Response,First,Second,Other\n"
    rows = [
        "Yes,First,Second,",
        "No,,,",
        "Yes,First,,",
        "Yes,First,Second,x",
        "No,,,",
        "Yes,First,,",
    ]
    result = convert(header + "".join(f"{3292879998 - at},{row}\n" for at, row in enumerate(rows)))
    assert (result.facts.rows, result.doubts) == (6, [])


def test_a_source_is_a_note_below_names_that_have_colons(convert):
    result = convert("film;n\nRio: one;4\nRio: two;5\nIce Age: three;2\nFonte: Ancine\n")
    assert (result.facts.rows, result.doubts) == (3, [])


def test_a_first_row_that_comes_again_alone_is_data(convert):
    assert convert("first,fifth\n" + ",D1\n1,5\n,D1\n,D1\n" * 3).facts.rows == 12


def test_round_numbers_below_a_shorter_number_are_data(convert):
    table = "cycle;memory\n75;8000\n175;2000\n300;3000\n300;3000\n300;12000\n"
    assert convert(table).facts.rows == 5
