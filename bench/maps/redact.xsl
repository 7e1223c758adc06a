<?xml version="1.0" encoding="UTF-8"?>
<!-- A copy with a few changes, driven by template rules. -->
<xsl:stylesheet version="1.0" xmlns:xsl="http://www.w3.org/1999/XSL/Transform">
  <xsl:output method="xml" omit-xml-declaration="yes"/>
  <xsl:template match="@*|node()">
    <xsl:copy><xsl:apply-templates select="@*|node()"/></xsl:copy>
  </xsl:template>
  <xsl:template match="Note"/>
  <xsl:template match="Street/text()">withheld</xsl:template>
  <xsl:template match="Name">
    <Initial><xsl:value-of select="substring(., 1, 1)"/></Initial>
  </xsl:template>
  <xsl:template match="Line[Count &gt; 15]">
    <Bulk><xsl:apply-templates select="@*|*"/></Bulk>
  </xsl:template>
</xsl:stylesheet>
