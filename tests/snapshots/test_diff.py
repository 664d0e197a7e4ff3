import shutil

from pawl.snapshots import diff


async def test_a_patch_shows_the_net_effect(project):
    project.user("mkdir src; printf 'a\\nb\\n' >src/x; echo same >y")
    calls = [
        await project.agent(c) for c in ["echo c >>src/x; echo 1 >y; touch z", "echo a >src/x; echo same >y; rm z"]
    ]
    (only,) = await project.diff(*calls)
    assert (only.path, only.additions, only.deletions) == ("src/x", 0, 1)
    assert only.patch == "diff --git a/src/x b/src/x\n--- a/src/x\n+++ b/src/x\n@@ -1,2 +1 @@\n a\n-b\n"


async def test_git_can_apply_the_patches(project):
    project.user(r"printf 'a\r\n-- b\r\n' >crlf; printf x >'no end'; echo 1 | tee gone run kind; ln -s a link")
    before = project.picture()
    changed = await project.agent(
        r"printf 'a\r\n++ c\r\n' >crlf; printf y >'no end'; rm gone; chmod +x run; touch empty; ln -sf b link"
        r"; ln -sf run kind; mkdir d; echo 'diff --git a/a/1 b/b/1' | tee d/é $'new\nline' $'caf\xe9' 'q\"'"
    )
    (project.root.parent / "patch").write_bytes("".join(file.patch for file in await project.diff(changed)).encode())
    after = project.picture()
    await project.undo(changed)
    assert project.picture() == before
    project.user("git apply ../patch")
    assert project.picture() == after


async def test_binary_files_are_named_and_other_encodings_are_escaped(project):
    project.user(r"printf 'a\0' >binary; printf 'caf\xe9\n' >latin")
    binary, latin = await project.diff(await project.agent(r"printf 'b\0' >binary; printf 'caf\xe8\n' >latin"))
    assert binary.patch.endswith("Binary files a/binary and b/binary differ\n")
    assert latin.patch.endswith("-caf\\xe9\n+caf\\xe8\n")


async def test_the_users_lines_are_in_no_patch(project):
    first = await project.agent("echo one >a")
    project.user("echo mine >>a")
    (only,) = await project.diff(first, await project.agent("echo two >>a"))
    assert (only.additions, "+mine" in only.patch) == (2, False)


async def test_a_file_outside_has_its_whole_path(project):
    (only,) = await project.diff(await project.agent("echo 1 >../outside", ["../outside"]))
    assert only.path == str(project.root.with_name("outside"))


async def test_a_pruned_change_says_so(project):
    changed = await project.agent("echo 1 >a")
    shutil.rmtree(project.store)
    assert (await project.diff(changed))[0].patch.endswith(diff.PRUNED)
