"""Make 52adc58.tar.xz with the code of commit 52adc58. The tests never run this.

    git worktree add ../raterlens-52adc58 52adc58 && (cd ../raterlens-52adc58 && ./run compile)
    ../raterlens-52adc58/.venv/bin/python tests/compatibility/make_fixtures.py NEW_DIRECTORY

All data are simulated, and the keys and the password are public constants.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

import simulated_files as simulated
from fastapi.testclient import TestClient
from record_responses import pack_archive, record_responses
from sqlalchemy import select

from raterlens_backend.accounts.links import setup_link
from raterlens_backend.jobs.broker import Broker
from raterlens_backend.jobs.leftovers import remove_step_files
from raterlens_backend.jobs.queue import JobQueue
from raterlens_backend.settings import Settings
from raterlens_backend.storage.store import Store
from raterlens_backend.storage.tables import Job
from raterlens_backend.web.application import create_app
from raterlens_worker.tasks import run_job

PASSWORD = "only for the tests"
PROFILES = {
    "analyst": {"role": "analyst"},
    "dean": {"role": "dean", "units": ["Biology"]},
    "teacher": {"role": "teacher", "target": "T07"},
    "removed": {"role": "teacher", "target": "T02"},
}
INPUTS = {
    "terms": [simulated.simulate_term("2025 autumn", 1), simulated.simulate_term("2026 spring", 2)],
    "low_is_best": [simulated.simulate_low_is_best_sheets(3)],
    "linked": [simulated.simulate_linked_sheets(4), simulated.simulate_linked_sheets(5, student_count=12)],
    "lessons": [simulated.simulate_lessons(6)],
}


class Installation:
    """A server in this process, with its data directory in ./data."""

    def __init__(self) -> None:
        self.store = Store(Settings(data_dir=Path("data")))
        for purpose in ("sign-in", "signing-in", "pseudonyms"):
            (self.store.folder.keys / purpose).write_text(f"public test key for {purpose}")
        self.store.migrate()
        self.queue = JobQueue(self.store, Broker(f"redis+socket://{Path.cwd()}/absent"))
        self.client = TestClient(create_app(self.queue), base_url="http://localhost/api/v1")
        self.tokens = {}

    def send_request(self, method, path, account="admin", **request):
        headers = {"Authorization": f"Bearer {self.tokens[account]}"} if account in self.tokens else {}
        response = self.client.request(method, path, headers=headers, **request)
        assert response.is_success, response.text
        return response.content and response.json()

    def accept_link(self, account, link):
        credentials = {"email": f"{account}@example.org", "password": PASSWORD}
        self.send_request("POST", "/auth/password", json=credentials | {"link": link})
        self.tokens[account] = self.send_request("POST", "/auth/tokens", json=credentials)["token"]

    def create_accounts(self):
        self.accept_link("admin", setup_link(self.store, "http://localhost").url)
        for account, profile in PROFILES.items():
            invited = self.send_request("POST", "/accounts", json=profile | {"email": f"{account}@example.org"})
            self.accept_link(account, invited["link"]["url"])
        self.send_request("DELETE", f"/accounts/{self.send_request('GET', '/me', 'removed')['id']}")
        self.send_request("PUT", "/institution", json={"name": "Example University"})

    def upload_table(self, name, table):
        return self.send_request("POST", "/uploads", files={"file": (name, table.to_csv(index=False))})["id"]

    def import_file(self, name, index=0, dataset_id=None):
        upload_id = self.upload_table(f"{name}-{index + 1}.csv", INPUTS[name][index])
        body = {"mapping": simulated.MAPPINGS[name], "name": name, "dataset_id": dataset_id}
        return self.send_request("POST", f"/uploads/{upload_id}/import", json=body)["id"]

    def run_analysis(self, path, body):
        analysis_id = self.send_request("POST", path, json=body)["id"]
        while True:
            with self.store.transaction() as session:
                job_id = session.scalar(select(Job.id).where(Job.state == "queued"))
            if job_id is None:
                break
            run_job(self.queue, job_id)
        assert self.send_request("GET", f"/analyses/{analysis_id}/results")["recommended"]
        remove_step_files(self.store)
        return analysis_id

    def release_analysis(self, analysis_id, title):
        return self.send_request("POST", f"/analyses/{analysis_id}/releases", json={"title": title})["id"]


def create_installation():
    """Create accounts, data sets, analyses and releases in ./data; return the tokens, password and object ids."""
    server = Installation()
    server.create_accounts()
    datasets = {name: server.import_file(name) for name in INPUTS}
    server.import_file("terms", 1, datasets["terms"])
    models = {"terms": "gt-grm", "low_is_best": "gt-grm", "linked": "mix-grm-1"}
    analyses = {
        name: server.run_analysis(f"/datasets/{datasets[name]}/analyses", {"models": [model], "loo": False})
        for name, model in models.items()
    }
    question = {"options": {"models": ["gt-grm"], "loo": False, "covariates": ["Phase"]}}
    analyses["lessons"] = server.run_analysis(f"/datasets/{datasets['lessons']}/research/analyses", question)
    releases = {"withdrawn": server.release_analysis(analyses["low_is_best"], "Draft")}
    server.send_request("POST", f"/releases/{releases['withdrawn']}/withdraw")
    releases |= {name: server.release_analysis(analyses[name], f"Results of {name}") for name in models}
    server.import_file("linked", 1, datasets["linked"])  # its analysis and release predate this file
    uploads = {"unmapped": server.upload_table("terms-3.csv", simulated.simulate_term("2026 autumn", 7))}
    ids = {"datasets": datasets, "analyses": analyses, "releases": releases, "uploads": uploads}
    return {"tokens": server.tokens, "password": PASSWORD} | ids


def run_command(*arguments):
    command = [sys.executable, "-m", "raterlens_cli", *arguments]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def create_output_directories():
    for name, models in (("linked", "mix-grm-1,mix-grm-2"), ("lessons", "gt-grm")):
        INPUTS[name][0].to_csv(f"{name}.csv", index=False)
        Path("typed.json").write_text(json.dumps(simulated.MAPPINGS[name]))
        inspected = json.loads(run_command("inspect", f"{name}.csv", "--mapping-file=typed.json", "--json"))
        Path("typed.json").unlink()
        Path(f"{name}-mapping.json").write_text(json.dumps(inspected["mapping"], indent=1))
        options = [f"--mapping-file={name}-mapping.json", f"--models={models}", "--cores=1"]
        run_command("analyze", f"{name}.csv", *options, f"--out={name}-results")
    run_command("documents", "linked-results", "--out=documents", "--title=Spring term")


def create_archive():
    responses = record_responses(Installation().client.app, json.loads(Path("index.json").read_text()))
    run_command("backup", "compressed.zip", "--with-originals", "--data-dir=data")
    pack_archive(responses)


if __name__ == "__main__":
    Path(sys.argv[1]).mkdir()
    os.chdir(sys.argv[1])
    Path("index.json").write_text(json.dumps(create_installation(), indent=1))
    create_output_directories()
    create_archive()
