"""pyproject.toml has the settings. This gives the wheel its configs even where rled/conf is no symbolic link."""

from setuptools import setup
from setuptools.command.build_py import build_py


class BuildWithConfigs(build_py):
    def run(self):
        super().run()
        if not self.editable_mode and "rled.conf" not in self.packages:
            self.copy_tree("conf", f"{self.build_lib}/rled/conf")


setup(cmdclass={"build_py": BuildWithConfigs})
