"""Models go to file objects front to back, and to paths without losing what the old file had."""

import io
import os
import tempfile
import threading

import pytest
from helpers.stored_models import fitted
from helpers.systems import IS_WINDOWS, needs_posix

import boostcore as bc
from boostcore.model.io import files

METHODS = ["save", "to_onnx"]


def content_of(method, name="binary"):
    getattr(fitted(name), method)(file := io.BytesIO())
    return file.getvalue()


class Upload:
    """As a writer of an object store: it cannot seek or tell, and returns no count."""

    def __init__(self):
        self.parts = []

    def write(self, part):
        assert type(part) is bytes
        self.parts.append(part)


class Download:
    def __init__(self, content):
        self.read = io.BytesIO(content).read


class ShortWrites(io.RawIOBase):
    def __init__(self):
        self.parts = []

    def write(self, part):
        self.parts.append(part[:100])
        return len(self.parts[-1])


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("kind", [Upload, ShortWrites])
def test_a_file_object_gets_the_bytes_that_a_path_does(tmp_path, method, kind):
    write = getattr(fitted("binary"), method)
    write(tmp_path / "model")
    write(file := kind())
    assert b"".join(file.parts) == (tmp_path / "model").read_bytes()


def test_a_file_object_is_read_from_its_position_and_left_open():
    file = io.BytesIO()
    file.write(b"a header")
    fitted("binary").save(file)
    file.seek(len("a header"))
    assert bc.load(file).n_estimators_ == 3
    assert not file.closed
    assert bc.load(Download(content_of("save"))).n_estimators_ == 3
    with pytest.raises(bc.ModelFileError, match=r"The file is empty, or .* seek\(0\)"):
        bc.load(file)


def test_what_is_no_binary_file_is_refused():
    with tempfile.NamedTemporaryFile("w+") as text:
        for call in (bc.load, fitted("binary").save, fitted("binary").to_onnx):
            for file in (text, io.StringIO()):
                with pytest.raises(TypeError, match="open for text"):
                    call(file)
            with pytest.raises(TypeError, match=r"path or a binary file object. Got int"):
                call(1)


@pytest.mark.parametrize("method", METHODS)
@needs_posix("way to open such a file by its name")
def test_an_open_temporary_file_sees_each_model_written_to_its_name(method):
    with tempfile.NamedTemporaryFile(buffering=0) as file:
        for name in ("multiclass", "binary"):
            getattr(fitted(name), method)(file.name)
            file.seek(0)
            assert file.read() == content_of(method, name)


@needs_posix("way to replace an open file")
def test_a_reader_of_the_earlier_file_keeps_it_whole(tmp_path):
    fitted("multiclass").save(path := tmp_path / "model")
    with path.open("rb") as reader:
        fitted("binary").save(path)
        assert reader.read() == content_of("save", "multiclass")
    assert path.read_bytes() == content_of("save")


def test_saving_succeeds_while_the_earlier_file_is_briefly_read(tmp_path):
    model, path = fitted("binary"), tmp_path / "model"
    path.write_bytes(b"earlier")
    with path.open("rb") as reader:
        threading.Timer(0.2, reader.close).start()
        model.save(path)
    assert path.read_bytes() == content_of("save")


@pytest.mark.skipif(not IS_WINDOWS, reason="other systems replace such files")
def test_a_file_that_stays_open_is_left_as_it_was(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "_MAX_RENAME_SECONDS", 0.1)
    (path := tmp_path / "kept").write_bytes(b"earlier")
    with path.open("rb"), pytest.raises(PermissionError, match="kept"):
        fitted("binary").save(path)
    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], b"earlier")


def test_a_second_name_of_the_file_gets_the_new_model(tmp_path):
    (path := tmp_path / "model").write_text("earlier")
    os.link(path, tmp_path / "other")
    fitted("binary").save(path)
    assert (tmp_path / "other").read_bytes() == content_of("save")


@pytest.mark.parametrize("may_change_owners", [True, False])
@needs_posix("groups and modes")
def test_saving_again_keeps_the_owner_the_group_and_the_mode(
    tmp_path, monkeypatch, may_change_owners
):
    (path := tmp_path / "model").write_text("earlier")
    groups = set(os.getgroups()) - {path.stat().st_gid}
    if os.geteuid() != 0 and not groups:
        pytest.skip("This user cannot give a file to another owner or group.")
    owner = (1234, 5678) if os.geteuid() == 0 else (os.geteuid(), min(groups))
    os.chown(path, *owner)
    path.chmod(0o640)

    def refuse(*arguments):
        raise PermissionError

    if not may_change_owners:
        monkeypatch.setattr(os, "chown", refuse)
    fitted("binary").save(path)
    status = path.stat()
    assert (status.st_uid, status.st_gid, status.st_mode & 0o777) == (*owner, 0o640)
    assert path.read_bytes() == content_of("save")
    assert list(tmp_path.iterdir()) == [path]
