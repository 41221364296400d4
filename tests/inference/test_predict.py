import io
import os
import shutil

import numpy as np
import pandas as pd
import pytest
import soundfile
from click.testing import CliRunner
from scipy.special import expit, logsumexp
from support.archives import record, visible_files
from support.bundles import make_bundle

from weebill.annotations.read import read_annotations, read_events
from weebill.annotations.write import write_events
from weebill.audio.frontend import features_of
from weebill.cli.main import main
from weebill.errors import WeebillError
from weebill.inference import predict as module
from weebill.inference.archive import predict_archive
from weebill.inference.bundle import load_bundle, save_bundle
from weebill.inference.events import decode_events
from weebill.inference.predict import predict
from weebill.inference.runner import Detector

LABELS = ["wren", "=1+1", "../é|x"]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("model") / "bundle"
    make_bundle(folder, LABELS, thresholds=dict.fromkeys(LABELS, 0.1))
    return folder


@pytest.fixture
def audio(tmp_path):
    for seed, name in enumerate(["north/a.wav", "south é/a.wav", "south é/b.flac"]):
        record(tmp_path / "audio" / name, seed)
    return tmp_path / "audio"


def changed(model, folder, **fields):
    bundle, content = load_bundle(model)
    save_bundle(folder, bundle.model_copy(update=fields), content)
    return folder


def command(*arguments):
    return CliRunner().invoke(main, ["predict", *map(str, arguments)])


@pytest.mark.parametrize(
    ("pooling", "reference"),
    [
        ("max", lambda logits: logits.max(axis=0)),
        ("mean", lambda logits: logits.mean(axis=0)),
        ("log_mean_exp", lambda logits: logsumexp(logits, axis=0) - np.log(len(logits))),
    ],
)
def test_a_streamed_file_gives_what_the_pipeline_gives(
    model, tmp_path, monkeypatch, pooling, reference
):
    monkeypatch.setattr(module, "_FRAMES_KEPT", 100)
    detector = Detector(changed(model, tmp_path / "bundle", pooling=pooling))
    bundle, path = detector.bundle, record(tmp_path / "a.wav", seconds=31)
    frames = detector.frames(features_of(soundfile.read(path)[0], bundle.audio))
    found = predict(path, detector)
    assert len(found.events) > 5
    expected = decode_events([frames], bundle, "a.wav", 31, bundle.thresholds)
    pd.testing.assert_frame_equal(found.events, expected)
    scores = expit(reference(frames[:, :3].astype(float)))
    assert found.scores == pytest.approx(dict(zip(LABELS, scores, strict=True)))


def test_an_array_in_any_layout_gives_what_its_file_gives(model, tmp_path):
    path = record(tmp_path / "a.wav", rate=44100)
    expected, floats = predict(str(path), str(model)), soundfile.read(path)[0]
    stereo = np.stack([floats, floats])
    for samples in (floats, stereo, stereo.T, soundfile.read(path, dtype="int16")[0]):
        found = predict(samples, model, rate=44100)
        pd.testing.assert_frame_equal(found.events, expected.events.assign(file=""))
        assert found.scores == expected.scores


@pytest.mark.parametrize(
    ("samples", "options", "message"),
    [
        (np.zeros(9), {}, "needs its `rate`"),
        (np.zeros(0), {"rate": 8000}, "not empty"),
        (np.zeros((99, 99)), {"rate": 8000}, "at most 64 channels"),
        (np.zeros(9, np.uint8), {"rate": 8000}, "uint8"),
        (np.zeros(9), {"rate": 8000, "threshold": np.nan}, "between 0 and 1"),
        (np.zeros(9), {"rate": 8000, "labels": ["Wern"]}, "Did you mean 'wren'"),
    ],
)
def test_bad_arguments(model, samples, options, message):
    with pytest.raises(WeebillError, match=message):
        predict(samples, model, **options)


def test_no_band_is_above_nyquist(model, tmp_path):
    events = predict(record(tmp_path / "a.wav", seconds=9, rate=11025), model, threshold=0).events
    assert events["high"].max() == 11025 / 2
    assert (events["low"] < events["high"]).all()


@pytest.mark.parametrize("format", ["raven", "audacity", "csv"])
def test_tables_read_back_and_empty_ones_are_a_detectors(model, audio, tmp_path, format):
    for out, threshold in (("all", 0), ("none", 1)):
        options = ["--format", format, "--threshold", threshold, "--label", "=1+1"]
        assert command(audio, "--model", model, "--out", tmp_path / out, *options).exit_code == 0
        (table,) = (tmp_path / out / "north").iterdir()
        assert read_annotations(table).from_detector
        events = read_events(table)
        expected = predict(audio / "north/a.wav", model, threshold=threshold, labels="=1+1").events
        assert list(events["label"]) == ["=1+1"] * len(expected)
        assert events.empty == (out == "none")
        columns = ["start", "end", "low", "high", "score"]
        np.testing.assert_allclose(events[columns], expected[columns], atol=1e-5)


@pytest.mark.parametrize("format", ["raven", "audacity", "csv"])
def test_a_table_written_in_pieces_has_the_bytes_of_a_whole_one(
    model, tmp_path, monkeypatch, format
):
    path = record(tmp_path / "audio/north/a.wav", seconds=100, rate=11025)
    events = predict(path, model, threshold=0).events.assign(file="north/a.wav")
    write_events(events, expected := io.StringIO(), format)
    monkeypatch.setattr("weebill.inference.events._FRAMES_AT_ONCE", 1)
    monkeypatch.setattr("weebill.inference.events._EVENTS_AT_ONCE", 3)
    out = tmp_path / "out"
    summary = predict_archive([tmp_path / "audio"], model, out, format=format, threshold=0)
    assert summary.calls == len(events) > 9
    assert list(visible_files(out).values()) == [expected.getvalue().encode()]


def test_damage_late_in_a_recording_leaves_no_part_of_a_table(model, tmp_path, monkeypatch):
    monkeypatch.setattr("weebill.inference.events._FRAMES_AT_ONCE", 1)
    monkeypatch.setattr("weebill.inference.events._EVENTS_AT_ONCE", 1)
    path, out = record(tmp_path / "a.flac", seconds=100), tmp_path / "out"
    with path.open("r+b") as stream:
        stream.seek(path.stat().st_size * 9 // 10)
        stream.write(bytes(3000))
    assert "damaged" in predict_archive([path], model, out, threshold=0).skipped["a.flac"]
    assert not list(out.iterdir())


def test_equal_names_never_collide(model, audio, tmp_path):
    for seed, name in enumerate(["north/a.flac", "north/a.WAV", "north/a.flac.ogg"]):
        record(audio / name, seed)
    shutil.copy(audio / "north/a.wav", audio / "north" / os.fsdecode(b"caf\xe9.wav"))
    inputs = [audio / "north", audio / "south é", audio / "north/a.wav"]
    summary = predict_archive(inputs, model, tmp_path / "out", scores=tmp_path / "s.csv")
    tables = visible_files(tmp_path / "out")
    assert summary.predicted == len({name.lower() for name in tables}) == 7
    assert {"south é/a.selections.txt", "south é/b.selections.txt"} < tables.keys()


def test_a_bad_file_is_named_and_the_rest_are_scored(model, audio, tmp_path):
    (audio / "bad.wav").write_text("no audio")
    (audio / "gone.wav").symlink_to("nowhere")
    result = command(audio, "--model", model, "--out", tmp_path, "--scores", tmp_path / "s.csv")
    assert result.exit_code == 3
    assert "bad.wav: it is not WAV" in result.stderr and "gone.wav: it cannot" in result.stderr
    assert "3 predicted, 0 already done, 2 skipped" in result.stdout
    scores = pd.read_csv(tmp_path / "s.csv", index_col="file")
    assert list(scores.index) == ["north/a.wav", "south é/a.wav", "south é/b.flac"]
    expected = predict(audio / "north/a.wav", model).scores
    assert list(scores.iloc[0]) == pytest.approx(list(expected.values()), rel=1e-9)


def test_a_rerun_does_only_what_is_missing_or_stale(model, audio, tmp_path):
    out = tmp_path / "out"

    def predicted(bundle=model, **options):
        return predict_archive([audio], bundle, out, scores=out / "s.csv", **options).predicted

    assert predicted() == 3
    first = visible_files(out)
    (out / "north/a.selections.txt").unlink()
    (out / "south é/a.selections.txt").write_bytes(b"")
    assert [predicted(), predicted(changed(model, tmp_path / "copy"))] == [2, 0]
    assert visible_files(out) == first
    record(audio / "north/a.wav", seed=9)
    assert predicted() == 1
    assert predicted(changed(model, tmp_path / "other", pooling="max")) == 3
    assert [predicted(threshold=0.3), predicted(threshold=0.3, labels=["wren"])] == [3, 3]
    assert list(pd.read_csv(io.BytesIO(visible_files(out)["s.csv"]))) == ["file", "wren"]


def test_a_kill_between_record_and_table_leaves_no_old_table_standing(model, audio, tmp_path):
    out, table = tmp_path / "out", tmp_path / "out/north/a.selections.txt"
    predict_archive([audio], model, out, threshold=1)
    old = table.read_bytes()
    predict_archive([audio], model, out)
    new = table.read_bytes()
    table.write_bytes(old)
    assert predict_archive([audio], model, out).predicted == 1
    assert table.read_bytes() == new != old


def test_nobody_elses_table_is_overwritten(model, audio):
    theirs, edited = audio / "north/a.selections.txt", audio / "south é/a.selections.txt"
    theirs.write_text("by hand")
    assert list(predict_archive([audio], model, audio).skipped) == ["north/a.wav"]
    edited.write_text("corrected")
    summary = predict_archive([audio], model, audio, threshold=0.9)
    assert "has changed since" in summary.skipped["south é/a.wav"]
    with pytest.raises(WeebillError, match="kept"):
        predict_archive([audio], model, audio, scores=theirs)
    assert (theirs.read_text(), edited.read_text()) == ("by hand", "corrected")


def test_another_recordings_table_is_kept_but_a_moved_archive_is_known(model, audio, tmp_path):
    out = tmp_path / "out"
    predict_archive([audio / "north"], model, out)
    assert "another recording" in predict_archive([audio / "south é"], model, out).skipped["a.wav"]
    assert predict_archive([(audio / "north").rename(audio / "moved")], model, out).resumed == 1


@pytest.mark.parametrize(
    ("fields", "message"), [({"format_version": 99}, "version 99"), ({"model_sha256": "0"}, "hash")]
)
def test_a_bad_bundle_is_refused_before_anything_is_written(
    model, audio, tmp_path, fields, message
):
    bad = changed(model, tmp_path / "bad", **fields)
    with pytest.raises(WeebillError, match=message):
        predict_archive([audio], bad, tmp_path / "out")
    assert not (tmp_path / "out").exists()
