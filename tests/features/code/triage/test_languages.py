from tests.features.code.triage.triaged_repo import report


async def test_each_issue_gets_its_notices_in_the_language_of_its_title(triage):
    await triage.start()
    chinese = await triage.open(report("bug-needs-info"), stage="waiting", title="总价的计算结果不对")
    english = await triage.open(report("bug-needs-info"), stage="waiting")
    await triage.told("并给这个 issue 加上标签")

    for number in (chinese, english):
        triage.model.script(report("other"))
        triage.repo.comment(number, "It is version 2.", by="reporter")
        await triage.reaches("triaged", number)
    await triage.told("报告者已回复。")
    await triage.told("The reporter has answered.")
