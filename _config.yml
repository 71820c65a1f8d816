# The runner stages the pages side by side (executed notebooks, and the contents of book/) and builds them with this.
title: qverdict
author: the qverdict contributors
exclude_patterns: [".*"]

execute:
  execute_notebooks: "off" # papermill has run them.

parse:
  myst_enable_extensions: [amsmath, colon_fence, deflist, dollarmath] # No substitution: {{x}} is text.

latex:
  use_jupyterbook_latex: false

sphinx:
  config:
    autodoc_member_order: bysource
    autodoc_typehints: none
    extensions: # In place of Jupyter Book's list, whose Thebe breaks a script on every page.
      - jupyter_book
      - myst_nb
      - sphinx.ext.autodoc
      - sphinx.ext.napoleon
      - sphinx_book_theme
      - sphinx_comments # Unused, but Jupyter Book configures it.
      - sphinx_copybutton
      - sphinx_external_toc
    html_context: { default_mode: auto }
    html_copy_source: false
    html_show_copyright: false
    html_theme_options:
      footer_content_items: []
      home_page_in_toc: true
      navbar_persistent: []
      search_bar_text: Search
      use_download_button: false
      use_fullscreen_button: false
    html_use_index: false
    mathjax_path: mathjax/tex-chtml.js
    myst_heading_anchors: 3
    napoleon_custom_sections: [[Attributes, params_style]]
    napoleon_use_param: false
    nitpick_ignore_regex: [["py:.*", ".*"]]
    smartquotes: false
