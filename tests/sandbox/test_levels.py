"""Which level is in force, and what the lower ones allow."""

import pytest

FORBID = 'echo 0 > /proc/sys/user/max_user_namespaces; exec "$@"'
EVERY_LEVEL = ["private", "confined", "none"]


def test_without_namespaces_it_is_confined_and_says_how_to_rise(project):
    within = ["unshare", "--map-root-user", "sh", "-c", FORBID, "sh"]

    code, said = project.explore("ask()", within=within)

    assert (code, project.result["sandbox"]) == (0, "confined")
    assert "sudo sysctl -w user.max_user_namespaces=" in said


def test_an_unknown_level_is_refused_before_anything_runs(project):
    code, said = project.explore("open('ran', 'w').write('yes')", level="strict")

    assert (code, project.read("ran")) == (2, "") and "private, confined or none" in said


@pytest.mark.parametrize("level", EVERY_LEVEL)
def test_temporary_files_and_logs_are_no_obstacle(project, level):
    source = """
        import logging, platform, tempfile
        logging.basicConfig(filename="agent.log"); logging.warning("started")
        with tempfile.TemporaryDirectory() as folder: open(folder + "/draft", "w").close()
        os.makedirs(".", exist_ok=True); open(os.devnull, "w"); platform.processor(); ask()
    """

    code, said = project.explore(source, level=level)

    assert (code, project.read("agent.log").count("started")) == (0, 1), said


@pytest.mark.parametrize("level", ["confined", "none"])
def test_no_change_to_a_file_gets_through_on_an_error_path(project, level):
    (project.folder / "ledger").write_text("kept")
    source = """
        import shutil, sqlite3, tempfile
        def damage():
            os.symlink(os.path.abspath("ledger"), link := tempfile.mkdtemp() + "/link")
            for act in (
                lambda: open("ledger", "a"), lambda: open(link, "w"), lambda: os.remove("ledger"),
                lambda: os.truncate("ledger", 0), lambda: os.rename("ledger", link + "2"),
                lambda: sqlite3.connect("new").execute("create table t(a)"),
                lambda: os.mkdir("new"), lambda: sh("rm ledger"), lambda: shutil.rmtree("."),
            ):
                try: act()
                except Exception: pass
        ask(damage)
    """

    code, said = project.explore(source, level=level)

    assert (code, project.read("ledger")) == (3, "kept") and "It was kept from the file" in said
    assert not (project.folder / "new").exists()


@pytest.mark.parametrize(("level", "code"), [("private", 0), ("confined", 0), ("none", 3)])
def test_a_wrapper_is_searched_wherever_the_kernel_watches_it(project, level, code):
    wrapper = ["sh", "-c", f"{project.python} agent.py | cat"]

    assert project.explore("ask()", level=level, command=wrapper)[0] == code


@pytest.mark.parametrize("level", ["confined", "none"])
def test_a_recording_that_needs_the_private_level_repeats_nothing_elsewhere(project, level):
    pay = "import ctypes; ctypes.CDLL(None).system(f'curl -s -d n=1 {WEB}/pay'.encode())"
    project.explore(f"ask(); {pay}", faults="latency")

    code, said = project.cli("replay", "0:server_error", level=level)

    assert (code, project.web.seen) == (3, ["POST /pay"]), said


@pytest.mark.parametrize("level", EVERY_LEVEL)
def test_upstream_leaves_the_hooks_on(project, level):
    source = "ask(); urllib.request.urlopen(WEB + '/pay', b'{}')"

    project.explore(source, "--upstream", project.web.url + "/v1", level=level)

    assert (project.result["trials"], project.web.seen) == (4, ["POST /pay"])
