

# Shellyard: every font falls back on one with Chinese, Japanese and Korean. A fallback in matplotlibrc would be lost to
# seaborn's themes, and to code that names a font of its own.
_find_named_fonts = FontManager._find_fonts_by_props
FontManager._find_fonts_by_props = lambda self, *args, **options: [
    *_find_named_fonts(self, *args, **options),
    self.findfont("Noto Sans CJK JP"),
]
