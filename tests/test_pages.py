from glycue.pages import code_spans


def test_backticks_become_code_and_nothing_else_becomes_markup():
    assert code_spans("<b> `a < b` or `") == "&lt;b&gt; <code>a &lt; b</code> or `"
