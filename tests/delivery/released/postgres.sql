CREATE TABLE public._ingest_pushes (
    table_name text NOT NULL,
    state text NOT NULL
);
CREATE TABLE public.sih_rd (
    code text,
    amount numeric(10,2),
    town text,
    state text,
    year integer,
    month integer,
    _source text,
    _preliminary boolean,
    _unit bigint
);
COMMENT ON COLUMN public.sih_rd._unit IS 'The unit that the row came from. This table is kept by `ingest push`.';
INSERT INTO public._ingest_pushes VALUES ('sih_rd', '{"format_version":1,"dataset":"sih/rd","columns":[{"name":"code","type":"string"},{"name":"amount","type":"decimal128(10, 2)"},{"name":"town","type":"string"},{"name":"state","type":"string"},{"name":"year","type":"int32"},{"name":"month","type":"int32"},{"name":"_source","type":"string"},{"name":"_preliminary","type":"bool"},{"name":"_unit","type":"int64"}],"partitions":["state","year","month"],"units":{"00f51a2595cb72e47ac9069d86f92c2f":{"number":1,"fingerprint":"d9a551345711ed5d9ac937ed4ff80db4","rows":1},"9fdc22d426d97f0030d6f38b29510c1d":{"number":2,"fingerprint":"15aa9f6952f7ca56e7f4efa97b7e39e8","rows":3},"94cf875c0c748993d390ffec7583d93a":{"number":3,"fingerprint":"a0c566a7e220bb4ef12f4bed73bafbe7","rows":2}}}');
INSERT INTO public.sih_rd VALUES ('5', 5.00, NULL, 'RR', 2023, 12, 'ftp://127.0.0.1:38027/dissemin/publicos/SIHSUS/200801_/Dados/RDRR2312.dbc', false, 1);
INSERT INTO public.sih_rd VALUES ('1', 1.50, NULL, 'AC', 2023, 12, 'ftp://127.0.0.1:38027/dissemin/publicos/SIHSUS/200801_/Dados/RDAC2312.dbc', false, 2);
INSERT INTO public.sih_rd VALUES ('2', 2.75, NULL, 'AC', 2023, 12, 'ftp://127.0.0.1:38027/dissemin/publicos/SIHSUS/200801_/Dados/RDAC2312.dbc', false, 2);
INSERT INTO public.sih_rd VALUES ('7', 7.00, NULL, 'AC', 2023, 12, 'ftp://127.0.0.1:38027/dissemin/publicos/SIHSUS/200801_/Dados/RDAC2312.dbc', false, 2);
INSERT INTO public.sih_rd VALUES ('003', 3.00, 'Xapuri', 'AC', 2024, 1, 'ftp://127.0.0.1:38027/dissemin/publicos/SIHSUS/200801_/Dados/RDAC2401a.dbc', false, 3);
INSERT INTO public.sih_rd VALUES ('004', 4.00, 'Feijó', 'AC', 2024, 1, 'ftp://127.0.0.1:38027/dissemin/publicos/SIHSUS/200801_/Dados/RDAC2401b.dbc', false, 3);
ALTER TABLE ONLY public._ingest_pushes
    ADD CONSTRAINT _ingest_pushes_pkey PRIMARY KEY (table_name);
CREATE INDEX sih_rd__unit_idx ON public.sih_rd USING btree (_unit);
