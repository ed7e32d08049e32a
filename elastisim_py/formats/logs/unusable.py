"""Files that people take for a job log, and what to give in their place."""

from __future__ import annotations

import re

from elastisim_py.model.errors import InputError

_SACCT = "export the jobs with sacct --parsable2"
_KINDS = (
    (
        r"^-- (MySQL|MariaDB) dump|^(INSERT INTO|CREATE TABLE) `",
        "a dump in SQL",
        "load it, and save the job table with mysql --batch -e 'SELECT * FROM NAME_job_table'",
    ),
    (r'^"JOB_(NEW|START|STATUS|CLEAN)" "', "LSF's lsb.events", "give lsb.acct"),
    (r"^Job <\d+[^>]*>, .*User <", "the output of LSF's bacct, bhist or bjobs", "give lsb.acct"),
    (r"^JOBID +USER +STAT +QUEUE +FROM_HOST", "the output of LSF's bjobs", "give lsb.acct"),
    (r"^={20,}\s*\nqname\s", "the output of qacct", "give Grid Engine's file `accounting`"),
    (r"^job-ID +prior +name", "the output of qstat", "give Grid Engine's file `accounting`"),
    (
        r'\A\{(?!.*"jobs")(?=.*"job_name":).*"job_number":',
        "the accounting of Grid Engine 9, in JSON lines",
        "convert it to a table, and name its columns with --columns",
    ),
    (r'\A\{".*\}\s*\n\{"', "a table in JSON lines", "save it as CSV or Parquet"),
    (
        r"^Job Id: \S+\s*\n\s+Job_Name = |^Job I[dD] +Name +User +Time Use",
        "the output of qstat",
        "give the files in PBS's server_priv/accounting",
    ),
    (
        r"^\d\d/\d\d/\d{4} [\d:.]+;\d\w{1,3};[^;\n]+;\w+;",
        "the log of a PBS daemon",
        "give the files in server_priv/accounting",
    ),
    (r"^JobId=\d+ UserId=", "Slurm's job completion log", _SACCT),
    (r"^JobId=\d+ .*JobName=", "the output of scontrol show job", _SACCT),
    (r"^ *JOBID +PARTITION +NAME +USER +ST", "the output of squeue", _SACCT),
    (r"^\[\d{4}-\d\d-\d\dT[\d:.]+\] \S", "the log of a Slurm daemon", _SACCT),
)


def refuse_unusable(source: str, head: str) -> None:
    """Raises `InputError` if the top of the file shows one of these kinds."""
    top = head.lstrip()[:4096]
    for pattern, kind, remedy in _KINDS:
        if re.search(pattern, top, re.M):
            raise InputError(f"{source}: it is {kind}, which cannot be replayed; {remedy}")
