from queues.reports.coverage import Coverage, coverage_of
from queues.web.page import Page


def coverage(page: Page) -> Coverage:
    name = page.target.queue
    read = page.overview_with([name] if name else None)
    return coverage_of(page.principal, page.target, read.queues)
