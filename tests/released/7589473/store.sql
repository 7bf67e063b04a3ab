--
-- PostgreSQL database dump
--

\restrict kdJTS8gRw40uXf92g8nopNM7owihhpnIx8sHfc8nYnv9URZrwiwxujRbaBfj4Qe

-- Dumped from database version 18.6
-- Dumped by pg_dump version 18.6

SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET transaction_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;

SET default_tablespace = '';

SET default_table_access_method = heap;

--
-- Name: alembic_version; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.alembic_version (
    version_num character varying(32) NOT NULL
);


--
-- Name: app_sessions; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.app_sessions (
    sha256 character varying(64) NOT NULL,
    sealed bytea NOT NULL,
    expires bigint NOT NULL
);


--
-- Name: assessments; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.assessments (
    uuid character varying(36) NOT NULL,
    at timestamp without time zone NOT NULL,
    day date NOT NULL,
    caller text NOT NULL,
    ehr text NOT NULL,
    patient text NOT NULL,
    hook text NOT NULL,
    decision text NOT NULL,
    model text,
    model_sha256 character varying(64),
    risk double precision,
    glycue text NOT NULL,
    display text NOT NULL,
    in_history boolean NOT NULL,
    alarm text,
    explanation text NOT NULL,
    answer text,
    answered_at timestamp without time zone,
    answered_on date,
    arm text,
    read_at timestamp without time zone,
    last_hba1c date,
    age integer,
    sex text,
    race text
);


--
-- Name: outcomes; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.outcomes (
    ehr text NOT NULL,
    patient text NOT NULL,
    drawn_on date NOT NULL,
    hba1c double precision NOT NULL,
    range text NOT NULL,
    assessment character varying(36) NOT NULL,
    arm text NOT NULL,
    display text NOT NULL,
    model_sha256 character varying(64),
    risk double precision,
    age integer,
    sex text,
    race text
);


--
-- Name: tokens_seen; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.tokens_seen (
    sha256 character varying(64) NOT NULL,
    expires bigint NOT NULL
);


--
-- Data for Name: alembic_version; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.alembic_version (version_num) FROM stdin;
0003
\.


--
-- Data for Name: app_sessions; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.app_sessions (sha256, sealed, expires) FROM stdin;
0000000000000000000000000000000000000000000000000000000000000000	\\x00ff7365616c6564	4102444800
\.


--
-- Data for Name: assessments; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.assessments (uuid, at, day, caller, ehr, patient, hook, decision, model, model_sha256, risk, glycue, display, in_history, alarm, explanation, answer, answered_at, answered_on, arm, read_at, last_hba1c, age, sex, race) FROM stdin;
80a15854-d17b-4f9f-97f4-17ae968736ca	2027-01-04 17:11:36.88282	2024-06-01	https://ehr.example.org	https://[ehr.example.org]:443/fhir/	declined	patient-view	recommend	routine-ehr-local	71d0a641184e8c068732f9f6112d6b58d3321bb03e6c06f60127d7a3d7866a6d	0.3610696325391041	0.1.0	shown	t	\N	{"patient":"declined","as_of":"2024-06-01","decision":"recommend","test":"hba1c","reasons":["The risk of undiagnosed prediabetes or diabetes, 36%, reaches the threshold of 22%.","Raised most by age 60 years; BMI 34 kg/m2.","No usable HbA1c is on record."],"model":"routine-ehr-local","risk":0.3610696325391041,"threshold":0.22,"contributions":{"age":0.6910035205379982,"sex":-0.04203258356822478,"race":-0.1693577176007199,"bmi":0.3442917121312,"smoking":0.0,"sbp":0.0,"dbp":0.0,"hypertension":0.008305089804571442,"antihypertensive":-0.0593236591745145,"glucose":0.0,"egfr":0.0,"alt":0.0,"hdl":0.0,"non_hdl":0.0,"triglycerides":0.0,"mch":0.0,"hemoglobin":0.0,"wbc":0.0,"lymphocytes":0.0},"predictors":{"age":{"value":60,"unit":"years","source":["Patient/declined"]},"sex":{"value":"female","source":["Patient/declined"]},"race":{"value":"white","source":["Patient/declined"]},"bmi":{"value":34.0,"unit":"kg/m2","date":"2024-05-01","source":["Observation/r23"]},"hypertension":{"value":false,"source":[]},"diabetes":{"value":false,"source":[]},"prediabetes":{"value":false,"source":[]},"gestational_diabetes":{"value":false,"source":[]},"cardiovascular_disease":{"value":false,"source":[]},"cancer":{"value":false,"source":[]},"kidney_disease":{"value":false,"source":[]},"anemia":{"value":false,"source":[]},"pcos":{"value":false,"source":[]},"antihypertensive":{"value":false,"source":[]},"steroids":{"value":false,"source":[]}},"missing":["smoking","sbp","dbp","glucose","egfr","alt","hdl","non_hdl","triglycerides","mch","hemoglobin","wbc","lymphocytes"],"ignored":[],"unread":{},"summary":"36% risk of undiagnosed prediabetes or diabetes: consider an HbA1c"}	patient-declined	2024-06-01 10:00:00	2024-06-01	live	\N	0001-01-01	60	female	white
0aaf8e6f-8ef0-4efd-ab11-c6fa3673753e	2027-01-04 17:11:36.935233	2024-06-01	https://ehr.example.org	https://[ehr.example.org]:443/fhir/	warned	patient-view	confirm	\N	\N	\N	0.1.0	shown	t	HbA1c 7.1% on 2024-05-01	{"patient":"warned","as_of":"2024-06-01","decision":"confirm","test":"hba1c","reasons":["Latest in the diabetic range: HbA1c 7.1% on 2024-05-01.","No diagnosis of diabetes was found, and no later test settles it.","The patient takes a diabetes drug, which lowers glucose."],"model":null,"risk":null,"threshold":null,"contributions":{},"predictors":{"age":{"value":60,"unit":"years","source":["Patient/warned"]},"sex":{"value":"female","source":["Patient/warned"]},"race":{"value":"white","source":["Patient/warned"]},"hba1c":{"value":7.1,"unit":"%","date":"2024-05-01","source":["Observation/r24"]},"hypertension":{"value":false,"source":[]},"diabetes":{"value":false,"source":[]},"prediabetes":{"value":false,"source":[]},"gestational_diabetes":{"value":false,"source":[]},"cardiovascular_disease":{"value":false,"source":[]},"cancer":{"value":false,"source":[]},"kidney_disease":{"value":false,"source":[]},"anemia":{"value":false,"source":[]},"pcos":{"value":false,"source":[]},"antihypertensive":{"value":false,"source":[]},"steroids":{"value":false,"source":[]}},"missing":[],"ignored":[],"unread":{},"summary":"HbA1c 7.1% on 2024-05-01 is in the diabetic range, with no diagnosis: confirm with an HbA1c"}	later	2024-06-01 10:00:00	2024-06-01	live	\N	2024-05-01	60	female	white
163a7b1b-cee4-4f56-9661-089cd697d43d	2027-01-04 17:11:37.029883	2024-06-01	https://ehr.example.org	https://[ehr.example.org]:443/fhir/	tested	patient-view	recommend	routine-ehr-local	71d0a641184e8c068732f9f6112d6b58d3321bb03e6c06f60127d7a3d7866a6d	0.5395610628166684	0.1.0	shown	t	\N	{"patient":"tested","as_of":"2024-06-01","decision":"recommend","test":"hba1c","reasons":["The risk of undiagnosed prediabetes or diabetes, 54%, reaches the threshold of 22%.","Raised most by glucose 112 mg/dL; age 60 years; BMI 34 kg/m2.","No usable HbA1c is on record."],"model":"routine-ehr-local","risk":0.5395610628166684,"threshold":0.22,"contributions":{"age":0.6848655843205887,"sex":-0.02085247241495374,"race":-0.2200331766233289,"bmi":0.2789871547776,"smoking":-0.12510987572960963,"sbp":0.0,"dbp":0.0,"hypertension":0.009945159453586165,"antihypertensive":-0.05845960122614624,"glucose":0.706061209728,"egfr":-0.009577701814299058,"alt":0.0,"hdl":0.13193076489763764,"non_hdl":0.124429683041405,"triglycerides":0.0,"mch":0.0,"hemoglobin":0.0,"wbc":0.0,"lymphocytes":0.0},"predictors":{"age":{"value":60,"unit":"years","source":["Patient/tested"]},"sex":{"value":"female","source":["Patient/tested"]},"race":{"value":"white","source":["Patient/tested"]},"bmi":{"value":34.0,"unit":"kg/m2","date":"2024-05-01","source":["Observation/r26"]},"glucose":{"value":112.0,"unit":"mg/dL","date":"2024-05-01","note":"not known to be fasting","source":["Observation/r27"]},"total_cholesterol":{"value":220.0,"unit":"mg/dL","date":"2024-05-01","source":["Observation/r28"]},"hdl":{"value":40.0,"unit":"mg/dL","date":"2024-05-01","source":["Observation/r29"]},"non_hdl":{"value":180.0,"unit":"mg/dL","date":"2024-05-01","note":"total minus HDL","source":["Observation/r28","Observation/r29"]},"creatinine":{"value":0.8,"unit":"mg/dL","date":"2024-05-01","source":["Observation/r30"]},"egfr":{"value":84.29815414309144,"unit":"mL/min/1.73m2","date":"2024-05-01","note":"CKD-EPI 2021, from creatinine 0.8 mg/dL","source":["Observation/r30"]},"smoking":{"value":"never","date":"2024-05-01","source":["Observation/r31"]},"hypertension":{"value":false,"source":[]},"diabetes":{"value":false,"source":[]},"prediabetes":{"value":false,"source":[]},"gestational_diabetes":{"value":false,"source":[]},"cardiovascular_disease":{"value":false,"source":[]},"cancer":{"value":false,"source":[]},"kidney_disease":{"value":false,"source":[]},"anemia":{"value":false,"source":[]},"pcos":{"value":false,"source":[]},"antihypertensive":{"value":false,"source":[]},"steroids":{"value":false,"source":[]}},"missing":["sbp","dbp","alt","triglycerides","mch","hemoglobin","wbc","lymphocytes"],"ignored":[],"unread":{},"summary":"54% risk of undiagnosed prediabetes or diabetes: consider an HbA1c"}	accepted	2024-06-01 10:00:00	2024-06-01	live	\N	0001-01-01	60	female	white
910c48d2-fa84-43d9-9f52-0fe4f1a3390e	2027-01-04 17:11:37.120926	2024-06-01	https://ehr.example.org	https://[ehr.example.org]:443/fhir/	ignored	patient-view	recommend	routine-ehr-local	71d0a641184e8c068732f9f6112d6b58d3321bb03e6c06f60127d7a3d7866a6d	0.3610696325391041	0.1.0	shown	t	\N	{"patient":"ignored","as_of":"2024-06-01","decision":"recommend","test":"hba1c","reasons":["The risk of undiagnosed prediabetes or diabetes, 36%, reaches the threshold of 22%.","Raised most by age 60 years; BMI 34 kg/m2.","No usable HbA1c is on record."],"model":"routine-ehr-local","risk":0.3610696325391041,"threshold":0.22,"contributions":{"age":0.6910035205379982,"sex":-0.04203258356822478,"race":-0.1693577176007199,"bmi":0.3442917121312,"smoking":0.0,"sbp":0.0,"dbp":0.0,"hypertension":0.008305089804571442,"antihypertensive":-0.0593236591745145,"glucose":0.0,"egfr":0.0,"alt":0.0,"hdl":0.0,"non_hdl":0.0,"triglycerides":0.0,"mch":0.0,"hemoglobin":0.0,"wbc":0.0,"lymphocytes":0.0},"predictors":{"age":{"value":60,"unit":"years","source":["Patient/ignored"]},"sex":{"value":"female","source":["Patient/ignored"]},"race":{"value":"white","source":["Patient/ignored"]},"bmi":{"value":34.0,"unit":"kg/m2","date":"2024-05-01","source":["Observation/r32"]},"hypertension":{"value":false,"source":[]},"diabetes":{"value":false,"source":[]},"prediabetes":{"value":false,"source":[]},"gestational_diabetes":{"value":false,"source":[]},"cardiovascular_disease":{"value":false,"source":[]},"cancer":{"value":false,"source":[]},"kidney_disease":{"value":false,"source":[]},"anemia":{"value":false,"source":[]},"pcos":{"value":false,"source":[]},"antihypertensive":{"value":false,"source":[]},"steroids":{"value":false,"source":[]}},"missing":["smoking","sbp","dbp","glucose","egfr","alt","hdl","non_hdl","triglycerides","mch","hemoglobin","wbc","lymphocytes"],"ignored":[],"unread":{},"summary":"36% risk of undiagnosed prediabetes or diabetes: consider an HbA1c"}	\N	\N	\N	live	\N	0001-01-01	60	female	white
81b72ad7-d827-4c37-9faa-3a13cd168837	2027-01-04 17:11:37.205235	2024-06-02	https://ehr.example.org	https://[ehr.example.org]:443/fhir/	ignored	patient-view	recommend	routine-ehr-local	71d0a641184e8c068732f9f6112d6b58d3321bb03e6c06f60127d7a3d7866a6d	0.3610696325391041	0.1.0	shown	t	\N	{"patient":"ignored","as_of":"2024-06-02","decision":"recommend","test":"hba1c","reasons":["The risk of undiagnosed prediabetes or diabetes, 36%, reaches the threshold of 22%.","Raised most by age 60 years; BMI 34 kg/m2.","No usable HbA1c is on record."],"model":"routine-ehr-local","risk":0.3610696325391041,"threshold":0.22,"contributions":{"age":0.6910035205379982,"sex":-0.04203258356822478,"race":-0.1693577176007199,"bmi":0.3442917121312,"smoking":0.0,"sbp":0.0,"dbp":0.0,"hypertension":0.008305089804571442,"antihypertensive":-0.0593236591745145,"glucose":0.0,"egfr":0.0,"alt":0.0,"hdl":0.0,"non_hdl":0.0,"triglycerides":0.0,"mch":0.0,"hemoglobin":0.0,"wbc":0.0,"lymphocytes":0.0},"predictors":{"age":{"value":60,"unit":"years","source":["Patient/ignored"]},"sex":{"value":"female","source":["Patient/ignored"]},"race":{"value":"white","source":["Patient/ignored"]},"bmi":{"value":34.0,"unit":"kg/m2","date":"2024-05-01","source":["Observation/r33"]},"hypertension":{"value":false,"source":[]},"diabetes":{"value":false,"source":[]},"prediabetes":{"value":false,"source":[]},"gestational_diabetes":{"value":false,"source":[]},"cardiovascular_disease":{"value":false,"source":[]},"cancer":{"value":false,"source":[]},"kidney_disease":{"value":false,"source":[]},"anemia":{"value":false,"source":[]},"pcos":{"value":false,"source":[]},"antihypertensive":{"value":false,"source":[]},"steroids":{"value":false,"source":[]}},"missing":["smoking","sbp","dbp","glucose","egfr","alt","hdl","non_hdl","triglycerides","mch","hemoglobin","wbc","lymphocytes"],"ignored":[],"unread":{},"summary":"36% risk of undiagnosed prediabetes or diabetes: consider an HbA1c"}	\N	\N	\N	live	\N	0001-01-01	60	female	white
46768753-5c0c-43bc-b217-76f4c0f9b8a6	2027-01-04 17:11:37.297714	2024-06-03	https://ehr.example.org	https://[ehr.example.org]:443/fhir/	ignored	patient-view	recommend	routine-ehr-local	71d0a641184e8c068732f9f6112d6b58d3321bb03e6c06f60127d7a3d7866a6d	0.3610696325391041	0.1.0	shown	t	\N	{"patient":"ignored","as_of":"2024-06-03","decision":"recommend","test":"hba1c","reasons":["The risk of undiagnosed prediabetes or diabetes, 36%, reaches the threshold of 22%.","Raised most by age 60 years; BMI 34 kg/m2.","No usable HbA1c is on record."],"model":"routine-ehr-local","risk":0.3610696325391041,"threshold":0.22,"contributions":{"age":0.6910035205379982,"sex":-0.04203258356822478,"race":-0.1693577176007199,"bmi":0.3442917121312,"smoking":0.0,"sbp":0.0,"dbp":0.0,"hypertension":0.008305089804571442,"antihypertensive":-0.0593236591745145,"glucose":0.0,"egfr":0.0,"alt":0.0,"hdl":0.0,"non_hdl":0.0,"triglycerides":0.0,"mch":0.0,"hemoglobin":0.0,"wbc":0.0,"lymphocytes":0.0},"predictors":{"age":{"value":60,"unit":"years","source":["Patient/ignored"]},"sex":{"value":"female","source":["Patient/ignored"]},"race":{"value":"white","source":["Patient/ignored"]},"bmi":{"value":34.0,"unit":"kg/m2","date":"2024-05-01","source":["Observation/r34"]},"hypertension":{"value":false,"source":[]},"diabetes":{"value":false,"source":[]},"prediabetes":{"value":false,"source":[]},"gestational_diabetes":{"value":false,"source":[]},"cardiovascular_disease":{"value":false,"source":[]},"cancer":{"value":false,"source":[]},"kidney_disease":{"value":false,"source":[]},"anemia":{"value":false,"source":[]},"pcos":{"value":false,"source":[]},"antihypertensive":{"value":false,"source":[]},"steroids":{"value":false,"source":[]}},"missing":["smoking","sbp","dbp","glucose","egfr","alt","hdl","non_hdl","triglycerides","mch","hemoglobin","wbc","lymphocytes"],"ignored":[],"unread":{},"summary":"36% risk of undiagnosed prediabetes or diabetes: consider an HbA1c"}	\N	\N	\N	live	\N	0001-01-01	60	female	white
47289c8e-05e1-4489-847d-4377db7330ee	2027-01-04 17:11:37.34301	2024-06-21	https://ehr.example.org	https://[ehr.example.org]:443/fhir/	tested	patient-view	up-to-date	\N	\N	\N	0.1.0	no-card	f	\N	{"patient":"tested","as_of":"2024-06-21","decision":"up-to-date","test":"hba1c","reasons":["Last HbA1c 6.1% on 2024-06-10. That is within 12 months."],"model":null,"risk":null,"threshold":null,"contributions":{},"predictors":{"age":{"value":60,"unit":"years","source":["Patient/tested"]},"sex":{"value":"female","source":["Patient/tested"]},"race":{"value":"white","source":["Patient/tested"]},"bmi":{"value":34.0,"unit":"kg/m2","date":"2024-05-01","source":["Observation/r35"]},"hba1c":{"value":6.1,"unit":"%","date":"2024-06-10","source":["Observation/r41"]},"glucose":{"value":112.0,"unit":"mg/dL","date":"2024-05-01","note":"not known to be fasting","source":["Observation/r36"]},"total_cholesterol":{"value":220.0,"unit":"mg/dL","date":"2024-05-01","source":["Observation/r37"]},"hdl":{"value":40.0,"unit":"mg/dL","date":"2024-05-01","source":["Observation/r38"]},"non_hdl":{"value":180.0,"unit":"mg/dL","date":"2024-05-01","note":"total minus HDL","source":["Observation/r37","Observation/r38"]},"creatinine":{"value":0.8,"unit":"mg/dL","date":"2024-05-01","source":["Observation/r39"]},"egfr":{"value":84.29815414309144,"unit":"mL/min/1.73m2","date":"2024-05-01","note":"CKD-EPI 2021, from creatinine 0.8 mg/dL","source":["Observation/r39"]},"smoking":{"value":"never","date":"2024-05-01","source":["Observation/r40"]},"hypertension":{"value":false,"source":[]},"diabetes":{"value":false,"source":[]},"prediabetes":{"value":false,"source":[]},"gestational_diabetes":{"value":false,"source":[]},"cardiovascular_disease":{"value":false,"source":[]},"cancer":{"value":false,"source":[]},"kidney_disease":{"value":false,"source":[]},"anemia":{"value":false,"source":[]},"pcos":{"value":false,"source":[]},"antihypertensive":{"value":false,"source":[]},"steroids":{"value":false,"source":[]}},"missing":[],"ignored":[],"unread":{},"summary":null}	\N	\N	\N	\N	\N	2024-06-10	60	female	white
8885806e-9089-44a4-8486-79cc588ba807	2027-01-04 17:11:37.586312	2024-06-01	https://ehr.example.org	https://[ehr.example.org]:443/fhir/	silent	patient-view	recommend	routine-ehr-local	71d0a641184e8c068732f9f6112d6b58d3321bb03e6c06f60127d7a3d7866a6d	0.3610696325391041	0.1.0	silent-mode	f	\N	{"patient":"silent","as_of":"2024-06-01","decision":"recommend","test":"hba1c","reasons":["The risk of undiagnosed prediabetes or diabetes, 36%, reaches the threshold of 22%.","Raised most by age 60 years; BMI 34 kg/m2.","No usable HbA1c is on record."],"model":"routine-ehr-local","risk":0.3610696325391041,"threshold":0.22,"contributions":{"age":0.6910035205379982,"sex":-0.04203258356822478,"race":-0.1693577176007199,"bmi":0.3442917121312,"smoking":0.0,"sbp":0.0,"dbp":0.0,"hypertension":0.008305089804571442,"antihypertensive":-0.0593236591745145,"glucose":0.0,"egfr":0.0,"alt":0.0,"hdl":0.0,"non_hdl":0.0,"triglycerides":0.0,"mch":0.0,"hemoglobin":0.0,"wbc":0.0,"lymphocytes":0.0},"predictors":{"age":{"value":60,"unit":"years","source":["Patient/silent"]},"sex":{"value":"female","source":["Patient/silent"]},"race":{"value":"white","source":["Patient/silent"]},"bmi":{"value":34.0,"unit":"kg/m2","date":"2024-05-01","source":["Observation/r42"]},"hypertension":{"value":false,"source":[]},"diabetes":{"value":false,"source":[]},"prediabetes":{"value":false,"source":[]},"gestational_diabetes":{"value":false,"source":[]},"cardiovascular_disease":{"value":false,"source":[]},"cancer":{"value":false,"source":[]},"kidney_disease":{"value":false,"source":[]},"anemia":{"value":false,"source":[]},"pcos":{"value":false,"source":[]},"antihypertensive":{"value":false,"source":[]},"steroids":{"value":false,"source":[]}},"missing":["smoking","sbp","dbp","glucose","egfr","alt","hdl","non_hdl","triglycerides","mch","hemoglobin","wbc","lymphocytes"],"ignored":[],"unread":{},"summary":"36% risk of undiagnosed prediabetes or diabetes: consider an HbA1c"}	\N	\N	\N	silent	\N	0001-01-01	60	female	white
d982260f-4172-4ae9-b525-10f5e2aa0c7e	2027-01-04 17:11:37.629708	2024-06-01	https://ehr.example.org	https://[ehr.example.org]:443/fhir/	diabetic	patient-view	not-eligible	\N	\N	\N	0.1.0	no-card	f	\N	{"patient":"diabetic","as_of":"2024-06-01","decision":"not-eligible","test":"hba1c","reasons":["Diabetes is already diagnosed (Condition/r43)."],"model":null,"risk":null,"threshold":null,"contributions":{},"predictors":{"age":{"value":60,"unit":"years","source":["Patient/diabetic"]},"sex":{"value":"female","source":["Patient/diabetic"]},"race":{"value":"white","source":["Patient/diabetic"]},"hypertension":{"value":false,"source":[]},"diabetes":{"value":true,"date":"2015-01-01","source":["Condition/r43"]},"prediabetes":{"value":false,"source":[]},"gestational_diabetes":{"value":false,"source":[]},"cardiovascular_disease":{"value":false,"source":[]},"cancer":{"value":false,"source":[]},"kidney_disease":{"value":false,"source":[]},"anemia":{"value":false,"source":[]},"pcos":{"value":false,"source":[]},"antihypertensive":{"value":false,"source":[]},"steroids":{"value":false,"source":[]}},"missing":[],"ignored":[],"unread":{},"summary":null}	\N	\N	\N	\N	\N	0001-01-01	60	female	white
\.


--
-- Data for Name: outcomes; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.outcomes (ehr, patient, drawn_on, hba1c, range, assessment, arm, display, model_sha256, risk, age, sex, race) FROM stdin;
https://[ehr.example.org]:443/fhir/	tested	2024-06-10	6.1	prediabetic	163a7b1b-cee4-4f56-9661-089cd697d43d	live	shown	71d0a641184e8c068732f9f6112d6b58d3321bb03e6c06f60127d7a3d7866a6d	0.5395610628166684	60	female	white
\.


--
-- Data for Name: tokens_seen; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.tokens_seen (sha256, expires) FROM stdin;
5c5c22042c18e854b6864c2fc90c2a7524f26c84a1bc718307cb91ba918dfe07	1799082996
d9b50795c7c1df5a41be33860501166d045264d5242f0a86c9936ea9fab6e85b	1799082996
17be60d88121a1905440e931b3b1f28967c3082dafe78fe683b2dd51c1519d67	1799082996
fdf5c9d8a358f0e1acc933e7cb6db816b54cca8ea14a9482b10f0d3d07439cd9	1799082996
f9f52cbc826c54b3e8340bc3827dcd1fb05ca3a9b8c179a2a3ead7c007a5b221	1799082996
5f46590007635bc4b31a2ca7f0f9c028c5d8e4a0512a35ba8e069ddbc4bfcd8f	1799082996
ac9de431d236d9380f31ce5e59b6fd1c25608c821caf5a2ad119b5d69b98efcc	1799082996
8ed7cb26e27cb6b8c7175187fabd3320458491cb6e69b8f408f0b559009a4bf7	1799082996
4c8dc2d077a64c533e2a4221f613f0dbc0302d4667b49c3a54cfe73ea3523560	1799082997
5be3f0aea10ebebfb2f8929806794969790ee843b6a76c4101b995d09f3487c7	1799082997
3b78ddfec3fb13067bed59b3713cf16d4dd93158c60675b6a0c599d16b357e52	1799082997
1f61231fea2f662e069f33754cdc6f4eac7405f8da36db93fcf08f7136a97665	1799082997
21550c51f8036f2b110d1528b87bb7f38002aa234b209836399d76216c11aa45	1799082997
6117a4121b30b9fd9613b98eb3465d12a961370169e75e556fc70a8415452168	1799082997
3106703c72f2ce9e0d00ffe100e30356f9fb2a0072c360f51a12ffb6dd9702d7	1799082997
b92831ab00c7e9974acf4c71072b9739ad79f24e12fdf741f3bc76367d941b16	1799082997
93474dd2bb9962698f6aeece5118935f339c405654419f1859982dd0d64183a1	1799082997
9612e46b2cadfc710bf16d63714654ee379dc642f110c30abd7bada1b8375087	1799082997
6c06be0436737a14c72edb749e36b42ba4cc46e9f69660c696e1191b4591a1fe	1799082997
73b6340d36b94ac4e0ddc8b1b5579303ff08ffcb02c08fe6ae6f5ae85d230892	1799082997
c57e03dc945a08bdf2d77b005d11045fe9dacb0a55aa5dea5e7a72484fe6bb9c	1799082997
\.


--
-- Name: alembic_version alembic_version_pkc; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.alembic_version
    ADD CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num);


--
-- Name: app_sessions app_sessions_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.app_sessions
    ADD CONSTRAINT app_sessions_pkey PRIMARY KEY (sha256);


--
-- Name: assessments assessments_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.assessments
    ADD CONSTRAINT assessments_pkey PRIMARY KEY (uuid);


--
-- Name: outcomes outcomes_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.outcomes
    ADD CONSTRAINT outcomes_pkey PRIMARY KEY (ehr, patient, drawn_on);


--
-- Name: tokens_seen tokens_seen_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.tokens_seen
    ADD CONSTRAINT tokens_seen_pkey PRIMARY KEY (sha256);


--
-- Name: app_sessions_by_expiry; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX app_sessions_by_expiry ON public.app_sessions USING btree (expires);


--
-- Name: assessments_by_age; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX assessments_by_age ON public.assessments USING btree (at);


--
-- Name: assessments_by_patient; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX assessments_by_patient ON public.assessments USING btree (ehr, patient, in_history, day, display, answer);


--
-- Name: outcomes_by_assessment; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX outcomes_by_assessment ON public.outcomes USING btree (assessment);


--
-- Name: tokens_seen_by_expiry; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX tokens_seen_by_expiry ON public.tokens_seen USING btree (expires);


--
-- Name: outcomes outcomes_assessment_fkey; Type: FK CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.outcomes
    ADD CONSTRAINT outcomes_assessment_fkey FOREIGN KEY (assessment) REFERENCES public.assessments(uuid) ON DELETE CASCADE;


--
-- PostgreSQL database dump complete
--

\unrestrict kdJTS8gRw40uXf92g8nopNM7owihhpnIx8sHfc8nYnv9URZrwiwxujRbaBfj4Qe

