"""A folder with a small corpus and a settings file, whose sensors a test ticks by hand."""

import json
import time
from contextlib import ExitStack
from functools import cached_property

import dagster as dg

from mmd3_assets.automation.alerts import log_path
from mmd3_assets.defs.definitions import own_definitions
from mmd3_assets.defs.engine import QUIET
from mmd3_assets.defs.runtime.instance import open_instance
from mmd3_assets.home.opening import open_home, open_runner
from mmd3_assets.models.registry import Registry
from tests.corpora.taboo.builders import raw_tables, write_locale
from tests.scripted_openai import Response, ScriptedOpenAI

BASE = """
corpus = "corpus"
rewrites = { en-MV.enabled = false, en-TR.enabled = false }
automation = { interval_seconds = 1, remote_seconds = 0, settle_seconds = 0 }
alerts = { url_envs = ["TEAM_HOOK"], ui_url = "http://127.0.0.1:3999" }
"""


class Project(ExitStack):
    def __init__(self, folder):
        super().__init__()
        self.folder, self.cursors = folder, {}
        self._alerts_seen = 0
        self.write_corpus("en_us")
        self.write_corpus("en_in")
        self.configure()

    @cached_property
    def instance(self):
        return self.enter_context(open_instance(self.settings))

    def configure(self, text="", corpus="corpus"):
        (self.folder / "mmd3.toml").write_text(BASE.replace('"corpus"', f'"{corpus}"') + text)
        self.settings, self.store = open_home(None)

    def write_corpus(self, locale, change=lambda tables: None):
        tables = raw_tables()
        for table in tables.values():
            for row in table[1:]:
                row[0] = locale + row[0]
        for number, row in enumerate(tables["transcripts"][1::3]):
            row[1] = f"Clue {number} of {locale}: you might call it handy."
        change(tables)
        write_locale(self.folder / "corpus", locale, tables)

    def build(self):
        with open_runner(None, None) as runner:
            runner.build_all()

    def load(self):
        return own_definitions(open_home(None)[0]).get_repository_def()

    @cached_property
    def repository(self):
        return self.load()

    def tick(self, name):
        with dg.build_sensor_context(
            instance=self.instance,
            cursor=self.cursors.get(name),
            repository_def=self.repository,
            resources=self.repository.get_top_level_resources(),
        ) as context:
            result = self.repository.get_sensor_def(f"mmd3_{name}").evaluate_tick(context)
        self.cursors[name] = result.cursor
        return result

    def refresh(self):
        """Launch what the sensor asks for until it rests. Gives each run's last asset."""
        made, loaded = [], None
        while requests := self.tick("refresh").run_requests:
            loaded = loaded or self.load()  # Runs see the settings as they are now.
            job = loaded.get_job(requests[0].job_name)
            for request in requests:
                selection = list(request.asset_selection)
                result = job.execute_in_process(
                    QUIET,
                    instance=self.instance,
                    asset_selection=selection,
                    tags=request.tags | {"dagster/sensor_name": "mmd3_refresh"},
                    raise_on_error=False,
                )
                made.append(selection[-1].path[-1] + ("" if result.success else " failed"))
            assert len(made) < 20, made
        return made

    def materialize(self, asset, partition=None):
        """As the UI's button does."""
        result = (
            self.load()
            .get_job("__ASSET_JOB")
            .execute_in_process(
                QUIET,
                instance=self.instance,
                asset_selection=[dg.AssetKey(["mmd3", *asset.split("/")])],
                partition_key=partition,
                raise_on_error=False,
            )
        )
        return failure_of(result)

    def submit(self, resources=None, **form):
        config = {
            **QUIET,
            "resources": resources or {},
            "ops": {"evaluate_model": {"config": form}},
        }
        job = self.load().get_job("mmd3_evaluate")
        return job.execute_in_process(config, instance=self.instance, raise_on_error=False)

    def shown(self, asset):
        """The metadata of its last materialization."""
        event = self.instance.get_latest_materialization_event(
            dg.AssetKey(["mmd3", *asset.split("/")])
        )
        return {name: one.value for name, one in event.asset_materialization.metadata.items()}

    def partitions(self):
        return self.instance.get_dynamic_partitions("mmd3_models")

    def models(self):
        return list(Registry(self.store).all().values())

    def news(self):
        """The alerts since the last call, once the sensor has looked."""
        self.tick("alert")
        news = self.alerts()[self._alerts_seen :]
        self._alerts_seen += len(news)
        return news

    def alerts(self):
        path = log_path(self.settings)
        return list(map(json.loads, path.read_text().splitlines())) if path.exists() else []


def is_all_clear(alert):
    return alert["title"].startswith("mmd3: all clear")


def failure_of(result):
    failures = (event.step_failure_data for event in result.get_step_failure_events())
    return "".join(one.error.message for one in failures)


class Webhook(ScriptedOpenAI):
    TOKEN = "t0ken-of-the-team"

    def __init__(self):
        super().__init__()
        self.status, self.messages = 200, []
        self.before = self._receive
        self.apprise_url = f"{self.url.replace('http', 'json')}/{self.TOKEN}"

    def _receive(self, call):
        if self.status == 200:
            self.messages.append(call.body)
        return Response({}, self.status)

    def titled(self, words):
        """The alerts with these words in their title. All-clears are left out."""
        return [m for m in self.messages if words in m["title"] and not is_all_clear(m)]


def endpoint_table(server):
    return f'[endpoints.default]\nbase_url = "{server.url}"\nretries = 0\n'


def listing(*names, **fields):
    return [{"id": name, "created": number, **fields} for number, name in enumerate(names, 1)]


def skip_time(monkeypatch, module, seconds):
    """Move the clock of one module alone, as Dagster's own must keep running."""

    class Clock:
        def time(self):
            return time.time() + seconds

        def __getattr__(self, name):
            return getattr(time, name)

    monkeypatch.setattr(f"mmd3_assets.{module}.time", Clock())
